from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from pydantic import BaseModel


class Place(BaseModel):
    city: str


for model in (ChatOpenAI(model="demo-1"), ChatAnthropic(model="demo-1")):
    assert "sunny" in model.invoke("What is the weather in Paris?").text
    assert "sunny" in "".join(chunk.text for chunk in model.stream("What is the weather in Rome?"))
    for method in ("json_schema", "function_calling"):
        assert model.with_structured_output(Place, method=method).invoke("In which city is the Louvre?").city == "Paris"
