"""Shows a person's Home tab, and remembers which of the stewards' lists they have turned it to."""

from datetime import timedelta

from bot.app.access import Principal
from bot.app.service import Service
from bot.conversation.notices import describe_error
from bot.conversation.onboarding import Onboarding
from bot.conversation.review_queue import ReviewQueue
from bot.conversation.transport import Transport
from bot.render.blocks.home import render_unavailable_home
from bot.render.blocks.kit import Block
from bot.render.blocks.payloads import PageButton
from bot.render.blocks.review import render_review_lists, render_review_page

USAGE_WINDOW = timedelta(days=7)


class HomeTab:
    """Publishes the Home tab through one transport."""

    def __init__(self, service: Service, transport: Transport, onboarding: Onboarding) -> None:
        self._service = service
        self._transport = transport
        self._onboarding = onboarding
        self._pages: dict[str, PageButton] = {}

    def show(self, user: str, page: PageButton | None = None) -> None:
        """Publish the tab at a page or, by default, at the one that the person last saw."""
        if page:
            self._pages[user] = page
        try:
            principal = self._transport.identify(user, self._transport.open_direct_message(user), is_public=False)
            view = self._render(principal, self._pages.get(user, PageButton()))
        except Exception as error:
            view = render_unavailable_home(describe_error(error))
        self._transport.show_home(user, view)

    def _render(self, principal: Principal, page: PageButton) -> Block:
        if not principal.person.is_steward:
            return self._onboarding.make_home(principal, [])
        if page.list_name:
            for listed in ReviewQueue(self._service, principal).list_all():
                if listed.name == page.list_name and listed.items:
                    return render_review_page(listed, page.page)
        return self._onboarding.make_home(principal, render_for_stewards(self._service, principal))


def render_for_stewards(service: Service, principal: Principal) -> list[Block]:
    """Return the stewards' part of the Home tab, with only what this steward may see."""
    view = service.open_view(principal)
    warnings = dict.fromkeys(warning.describe_for(view) for warning in service.list_policy_warnings())
    usage = service.audit.sum_usage(service.calendar().now - USAGE_WINDOW)
    summary = (
        f"In the last {USAGE_WINDOW.days} days: requests {usage.requests:,}, people {usage.people:,}, "
        f"model calls {usage.llm_calls:,}, tokens {usage.tokens:,}, "
        f"warehouse queries {usage.statements:,} in {usage.warehouse_seconds:,.0f} s."
    )
    return render_review_lists(summary, list(warnings), ReviewQueue(service, principal).list_all())
