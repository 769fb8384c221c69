from pydantic_ai import Agent

agent = Agent("anthropic:demo-1", instructions="You are a terse forecaster.")


@agent.tool_plain
def weather(city: str) -> str:
    """Gives the weather in a city."""
    return f"sunny in {city}"


print(agent.run_sync("What is the weather in Paris?").output)
