import assert from "node:assert";
import { anthropic } from "@ai-sdk/anthropic";
import { openai } from "@ai-sdk/openai";
import { generateObject, generateText, streamText } from "ai";
import { z } from "zod";

const schema = z.object({ city: z.string() });
for (const model of [openai("demo-1"), openai.chat("demo-1"), anthropic("demo-1")]) {
  assert.match((await generateText({ model, prompt: "What is the weather in Paris?" })).text, /sunny/);
  assert.match(await streamText({ model, prompt: "What is the weather in Rome?" }).text, /sunny/);
  assert.equal((await generateObject({ model, schema, prompt: "In which city is the Louvre?" })).object.city, "Paris");
}
