"""A tool loop against a real model behind llama.cpp."""

import pytest
from real_parts import answers, free_port, installed, serving

# So small a model calls a tool only when it is shown two whole loops first.
CHAT_TEMPLATE = """\
{% for number in [3, 12] if tools %}<|im_start|>user
Where is order {{ number }}?<|im_end|>
<|im_start|>assistant
<tool_call>
{"name": "{{ tools[0].function.name }}", "arguments": {"order": {{ number }}}}
</tool_call><|im_end|>
<|im_start|>tool
Status: packed<|im_end|>
<|im_start|>assistant
Your order is packed.<|im_end|>
{% endfor %}{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or '' }}{% for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""
ORDER = {"type": "object", "required": ["order"], "properties": {"order": {"type": "integer"}}}


@pytest.fixture(scope="module")
def llama_with_tools(tmp_path_factory):
    program = installed("llama/bin/llama-server", "llama.cpp")
    model = installed("model/smollm2.gguf", "the SmolLM2 model")
    folder, port = tmp_path_factory.mktemp("llama"), free_port()
    (folder / "chat.jinja").write_text(CHAT_TEMPLATE, "utf-8")
    command = [program, "--model", model, "--alias", "smollm2", "--chat-template-file", folder / "chat.jinja"]
    command += ["--port", str(port), "--offline", "--no-ui", "--threads", "1", "--parallel", "1", "--ctx-size", "1024"]
    env = {"HOME": str(folder), "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    with serving(command, folder=folder, env=env, is_ready=lambda: answers(port, "/health")):
        yield f"http://127.0.0.1:{port}"


@pytest.mark.parametrize(
    ("api", "path", "stream"),
    [("openai-chat", "/v1", True), ("openai-responses", "/v1", False), ("anthropic", "", True)],
)
def test_a_tool_loop_is_recorded_checked_and_probed(repo, llama_with_tools, api, path, stream):
    case = {"vars": {"order": 7}, "expect_tool": "lookup", "tool_results": {"lookup": "Status: sent"}}
    prompt = {"schema": None, "tools": {"lookup": {"schema": ORDER}}, "cases": {"seven": case}}
    repo.write("prompts/answer.txt", "Where is order {{ order }}?")
    main = {"api": api, "url": llama_with_tools + path, "model": "smollm2", "stream": stream}
    repo.contract(main=main | {"params": {"temperature": 0}}, answer=prompt, limits={"timeout": "3m"})
    for command in ("record", "check", "probe"):
        ran = repo.run(command)
        assert (ran.signals, ran.report["results"][0]["attempt"]) == ([], 2), ran.out
        assert "sent" in ran.report["results"][0]["value"]
    assert "order: 7" in repo.read("prompts/answer.golden.yml")
