"""One finished report, shown four ways. Each reporter returns text that is safe for its own medium."""

from collections.abc import Callable

from modelseam.core.reporters.json_report import render_json
from modelseam.core.reporters.junit import render_junit
from modelseam.core.reporters.markdown import render_markdown
from modelseam.core.reporters.text import render_text
from modelseam.records.report import Report

RENDERERS: dict[str, Callable[[Report], str]] = {
    "text": render_text,
    "json": render_json,
    "markdown": render_markdown,
    "junit": render_junit,
}
