import OpenAI from "openai";

const client = new OpenAI({ baseURL: "https://api.groq.com/openai/v1", apiKey: process.env.GROQ_API_KEY });
const messages = [{ role: "user", content: "Be terse. What is the weather in Paris?" }];
const reply = await client.chat.completions.create({ model: "demo-1", messages });
console.log(reply.choices[0].message.content);
