"""The live callbacks of a connector's module, each of which it may leave out."""

from types import ModuleType

from . import Settings, live


class Callbacks:
    def __init__(self, connector: ModuleType, settings: Settings) -> None:
        self.connector, self.settings = connector, settings
        live._open.clear()
        self._call("start")

    def subscribe(self, subscription: live.Subscription) -> None:
        if not hasattr(self.connector, "subscribe") and not hasattr(self.connector, "on_event"):
            raise TypeError("a path is pushed, but connector.py defines neither `subscribe` nor `on_event`")
        live._open[subscription.id] = subscription
        try:
            self._call("subscribe", subscription)
        except Exception:
            live._open.pop(subscription.id, None)
            raise

    def unsubscribe(self, subscription_id: int) -> None:
        if subscription := live._open.pop(subscription_id, None):
            self._call("unsubscribe", subscription)

    def on_event(self, event: live.Event) -> None:
        self._call("on_event", event)

    def _call(self, name: str, *arguments: object) -> None:
        if callback := getattr(self.connector, name, None):
            callback(*arguments, self.settings)
