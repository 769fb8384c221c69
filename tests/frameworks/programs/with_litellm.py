import asyncio

import litellm

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
content = [
    {"type": "text", "text": "Give a terse caption for this sky."},
    {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}},
]
reply = asyncio.run(litellm.acompletion(model="openai/demo-1", messages=[{"role": "user", "content": content}]))
print(reply.choices[0].message.content)
