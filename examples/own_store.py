"""A store of your own, in a dict. One over a database would make `transact` its transaction."""

from threading import Lock

import usermodel as um


class DictStore:
    def __init__(self):
        self.records = {}  # by user, then kind, then name
        self.lock = Lock()

    def transact(self, users, work):
        with self.lock:
            return work(self)

    def users(self):
        with self.lock:
            return [user for user, kinds in self.records.items() if kinds.get("state")]

    def read(self, user, kind, name):
        return self.records.get(user, {}).get(kind, {}).get(name)

    def read_all(self, user, kind):
        return dict(self.records.get(user, {}).get(kind, {}))

    def write(self, erased, records):
        changed = {user: {} for user in erased}
        for user, kind, name, record in records:
            kinds = changed.setdefault(user, dict(self.records.get(user, {})))
            named = kinds.get(kind, {}) | {name: record}
            kinds[kind] = {key: each for key, each in named.items() if each is not None}
        self.records.update(changed)  # all at once
        for user in changed:
            if not any(changed[user].values()):
                del self.records[user]


if __name__ == "__main__":
    store, network = DictStore(), um.load("assistant")
    um.Tracker(network, store).observe("ann", {"action": "preview"})
    print(um.Tracker(network, store).belief("ann"))
