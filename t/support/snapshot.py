"""The status handler's ?json answer, with the look-ups that tests make."""


class Snapshot(dict):
    def names(self):
        """The routes' names, in the answer's order."""
        return [row["route"] for row in self["routes"]]

    def route(self, name, **key):
        """The one row of this name; `key` narrows by vhost, method or handler."""
        wanted = {"route": name, **key}
        rows = [row for row in self["routes"] if wanted.items() <= row.items()]
        assert len(rows) == 1, f"{len(rows)} rows for {wanted} among {self.names()[:20]}"
        return rows[0]

    def running(self):
        """(pid, request) for each request that is running now."""
        return [(child["pid"], request) for child in self["children"]
                for request in child["running"]]

    def growing(self):
        return sorted(row["route"] for row in self["routes"] if row["verdict"] == "growing")


def walk_spans(node):
    """Every span below a trace or a span, parents first."""
    for span in node.get("spans", []):
        yield span
        yield from walk_spans(span)
