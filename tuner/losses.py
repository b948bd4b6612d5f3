"""The training losses. Each backend maps these names to its own."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Loss:
    name: str
    tasks: tuple[str, ...] = ("regression",)
    estimates: str = "mean"  # mean, median, quantile, probability or order
    log_link: bool = False
    needs: str = "any"  # of the target: any, non_negative or positive
    extra: str | None = None  # the parameter that shapes it


OWN_LOSS = "own"  # an objective of the library's, or of the user's, that has no shared name and no log link

LOSSES = {
    loss.name: loss
    for loss in (
        Loss("squared"),
        Loss("huber", estimates="median", extra="huber_delta"),
        Loss("absolute", estimates="median"),
        Loss("quantile", estimates="quantile", extra="quantile"),
        Loss("poisson", log_link=True, needs="non_negative"),
        Loss("gamma", log_link=True, needs="positive"),
        Loss("tweedie", log_link=True, needs="non_negative", extra="tweedie_power"),
        Loss("log_loss", ("binary", "multiclass"), "probability"),
        Loss("exponential", ("binary", "multiclass"), "probability"),
        Loss(OWN_LOSS, tasks=()),
        Loss("lambdarank", ("ranking",), "order"),
        Loss("xendcg", ("ranking",), "order"),
        Loss("pairwise", ("ranking",), "order"),
    )
}
