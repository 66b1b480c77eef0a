"""The route of the approval page. Its code is loaded when it is first visited."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

from chatgpt_codex.server.application import Route
from chatgpt_codex.server.messages import Request, Response
from chatgpt_codex.server.pages import error_page
from chatgpt_codex.state.config import APPROVAL_PAGE, Config
from chatgpt_codex.state.home import State
from chatgpt_codex.state.lazy import lazy

if TYPE_CHECKING:
    from chatgpt_codex.server.approval.endpoint import ApprovalEndpoint


def page_route(handle: Callable[[Request, Config], Response]) -> dict[str, Route]:
    refuse = functools.partial(error_page, "approval.refused", "approval.open_again")
    return {APPROVAL_PAGE: Route(("GET", "HEAD", "POST"), handle, error_page=refuse)}


class ApprovalRoutes:
    """A bridge's own page."""

    def __init__(self, state: State) -> None:
        self._state = state
        self.routes = page_route(self._handle)

    @lazy
    def endpoint(self) -> ApprovalEndpoint:
        from chatgpt_codex.server.approval.endpoint import ApprovalEndpoint

        return ApprovalEndpoint(self._state)

    def _handle(self, request: Request, config: Config) -> Response:
        from chatgpt_codex.server.approval.exchange import serve_page

        url = config.base_url
        return serve_page(request, url, lambda visit: self.endpoint.answer(visit, url, lambda _: True))
