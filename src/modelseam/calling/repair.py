"""The request that shows a model its bad reply, and asks for a better one."""

from modelseam.calling.attempt import Attempt
from modelseam.contract.built_in import repair_template
from modelseam.contract.calls import Call
from modelseam.jsondata import compact
from modelseam.messages import text_message

_LONGEST_QUOTED_REPLY = 20_000


def repair_call(attempt: Attempt) -> Call:
    judged = attempt.judged
    errors = []
    for fault in judged.findings:
        if fault.signal.wants_repair:
            # Without text from the model, the message is the provider's, and that never goes into a prompt.
            errors.append(f"- {fault.signal.meaning} {fault.message}" if judged.text else f"- {fault.signal.meaning}")
    bad_reply = attempt.redactor.text(judged.text or "")[:_LONGEST_QUOTED_REPLY].encode(errors="replace").decode()
    request = repair_template().render({"errors": "\n".join(errors), "wanted": _what_is_wanted(attempt.call)})
    return attempt.call.followed_by(
        text_message("assistant", bad_reply if bad_reply.strip() else "(no reply)"), text_message("user", request)
    )


def _what_is_wanted(call: Call) -> str:
    prompt, expected = call.prompt, call.expectations
    answer = "plain text."
    if expected.wants_json:
        schema = compact(expected.schema.document) if expected.schema else "{}"
        tool = call.request.forced_tool
        form = f'a call of the tool "{tool}", with arguments' if tool else "JSON"
        answer = f"{form} valid under this JSON Schema:\n{schema}"
    if not prompt.tools:
        return answer
    return f"calls of your tools ({', '.join(prompt.tools)}) with valid arguments, or else {answer}"
