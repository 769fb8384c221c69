from langchain.agents import create_agent


def weather(city: str) -> str:
    """Gives the weather in a city."""
    return f"sunny in {city}"


agent = create_agent("openai:demo-1", tools=[weather], system_prompt="You are a terse forecaster.")
print(agent.invoke({"messages": [("user", "What is the weather in Paris?")]})["messages"][-1].content)
