"""A method with a report section and a plot."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import gazefold


class DurationSummary(gazefold.Result):
    probabilities: list[float]


class DurationMethod(gazefold.Method):
    name = "duration"
    description = "The mean log fixation duration was entered into a logistic regression."
    version = "1"

    def lacks(self, recordings):
        return "fixations" if recordings.fixations is None else None

    def prepare(self, recordings):
        return {"x": np.array([recordings.fixations["duration_ms"].log1p().mean()])}

    def fit(self, training, seed):
        model = LogisticRegression().fit(stack_features(training.prepared), training.labels, training.weights)
        return gazefold.State({"slope": model.coef_[0]}, {"intercept": float(model.intercept_[0])})

    def predict(self, state, prepared):
        log_odds = stack_features(prepared) @ state.arrays["slope"] + state.values["intercept"]
        return gazefold.scores(list(prepared), expit(log_odds))

    def summarize(self, held_out):
        return DurationSummary(probabilities=held_out.participants["probability"].to_list())

    def build_section(self, summary, context):
        plot = gazefold.Plot(
            f"{context.method_name}-histogram", "Held-out probabilities.", partial(plot_histogram, summary)
        )
        return gazefold.Section(__package__, "duration.html", {"summary": summary, "histogram": plot})


def stack_features(prepared):
    return np.array([arrays["x"] for arrays in prepared.values()])


def plot_histogram(summary):
    figure = Figure()
    figure.subplots().hist(summary.probabilities)
    return figure
