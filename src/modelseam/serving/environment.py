"""The variables that point a program at the mock, and keep every real key from it."""

from collections.abc import Mapping

from modelseam.apis.mocks import KEY_VARIABLES, OTHER_KEY_VARIABLES, URL_VARIABLES
from modelseam.calling.transport.targets import DUMMY_KEY, MOCK_URL, mock_url_for
from modelseam.contract.endpoints import VARIABLE
from modelseam.contract.model import Contract


def mock_environment(contract: Contract, url: str, environ: Mapping[str, str]) -> dict[str, str]:
    """What to set on top of `environ`."""
    keys = [*KEY_VARIABLES, *(name for name in OTHER_KEY_VARIABLES if name in environ)]
    urls = {}
    for endpoint in reversed(list(contract.endpoints.values())):
        keys += filter(None, [endpoint.key_env])
        for text in (endpoint.url, *endpoint.headers.values()):
            keys += [found[1] for found in VARIABLE.finditer(text) if found[2] is None or found[1] in environ]
        if leading := VARIABLE.match(endpoint.url):
            urls[leading[1]] = mock_url_for(url, endpoint)
    no_proxy = ",".join(filter(None, [environ.get("no_proxy") or environ.get("NO_PROXY"), "127.0.0.1"]))
    return {
        **dict.fromkeys(keys, DUMMY_KEY),
        **urls,
        **{name: url + path for name, path in URL_VARIABLES.items()},
        **dict.fromkeys(["NO_PROXY", "no_proxy"], no_proxy),
        MOCK_URL: url,
    }
