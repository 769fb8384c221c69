import { anthropic } from "@ai-sdk/anthropic";
import { openai } from "@ai-sdk/openai";
import { generateText, Output, stepCountIs, tool } from "ai";
import { z } from "zod";

const place = z.object({ city: z.string() });
const found = await generateText({
  model: openai("demo-1"),
  output: Output.object({ schema: place }),
  prompt: "Be terse. Where is the Louvre?",
});
const forecast = await generateText({
  model: anthropic("demo-1"),
  tools: { weather: tool({ inputSchema: place, execute: async ({ city }) => `sunny in ${city}` }) },
  stopWhen: stepCountIs(3),
  prompt: `What is the weather in ${found.output.city}?`,
});
console.log(forecast.text);
