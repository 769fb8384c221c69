import instructor
from openai import OpenAI
from pydantic import BaseModel


class Place(BaseModel):
    city: str


messages = [{"role": "user", "content": "In which city is the Louvre?"}]
client = instructor.from_openai(OpenAI())
assert client.chat.completions.create(model="demo-1", response_model=Place, messages=messages).city == "Paris"
