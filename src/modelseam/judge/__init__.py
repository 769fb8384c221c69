"""The one judge. It reads a reply in stages (transport, errors, body, output) and never raises."""

from modelseam.judge.reply import judge_reply, judge_text

__all__ = ["judge_reply", "judge_text"]
