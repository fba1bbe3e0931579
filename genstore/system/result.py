"""The base of every system's result."""

from collections.abc import Mapping
from numbers import Real

from genstore.deferred import pd
from genstore.system import summary


class Result:
    """What a system computed. A run's summary and its sweeps show a result of this class."""

    def metrics(self) -> Mapping[str, float]:
        """A few numbers, which are columns in a sweep."""
        return {}

    def facts(self) -> Mapping[str, str]:
        """The lines of the summary. By default, the metrics."""
        return {
            name: f"{value:,}" if isinstance(value, Real) else str(value)
            for name, value in self.metrics().items()
        }

    def table(self) -> "pd.DataFrame":
        """The main table. By default, a row of the metrics."""
        return pd.DataFrame([self.metrics()])

    def __repr__(self) -> str:
        listed = "; ".join(f"{label.strip()} {text}" for label, text in self.facts().items())
        return f"<{type(self).__name__}: {listed}>"

    def _repr_html_(self) -> str:
        return summary.as_html(summary.Summary(type(self).__name__, {"Computed": self.facts()}))
