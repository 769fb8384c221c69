from agents import Agent, Runner, function_tool


@function_tool
def weather(city: str) -> str:
    """Gives the weather in a city."""
    return f"sunny in {city}"


agent = Agent(name="Forecaster", model="demo-1", instructions="You are a terse forecaster.", tools=[weather])
print(Runner.run_sync(agent, "What is the weather in Paris?").final_output)
