"""One finished report, shown four ways. Each reporter returns text that is safe for its own medium."""

from collections.abc import Callable

from modelseam.reports.json_report import render_json
from modelseam.reports.junit import render_junit
from modelseam.reports.markdown import render_markdown
from modelseam.reports.report import Report
from modelseam.reports.text import render_text

RENDERERS: dict[str, Callable[[Report], str]] = {
    "text": render_text,
    "json": render_json,
    "markdown": render_markdown,
    "junit": render_junit,
}
