import instructor
from openai import OpenAI
from pydantic import BaseModel


class Place(BaseModel):
    city: str


client = instructor.from_openai(OpenAI(), mode=instructor.Mode.JSON)
messages = [{"role": "user", "content": "Be terse. Where is the Louvre?"}]
print(client.chat.completions.create(model="demo-1", response_model=Place, messages=messages).city)
