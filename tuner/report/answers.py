"""The sentences with which the report answers its questions. Each is chosen by the verdict and the figures."""

from tuner.config import MAIN_PARAMETERS
from tuner.evaluation.verdict import WIDE_GAP
from tuner.report.wording import Facts, counted, figure, listed, parameter, percent, worse_by

HEADLINES = {
    "good": "No. The model holds up on new rows",
    "overfit": "Yes. The model overfits",
    "underfit": "No, but the model underfits",
    "no_signal": "No signal was found to fit",
    "suspect_leak": "Cannot tell: a leak is suspected",
}
_WIDE_GAP_MEANS = {
    "good": "A gap this wide is usual in boosting, and harmless while the model holds up on new rows.",
    "overfit": "The difference is noise that it has memorised.",
    "no_signal": "What it learned from the training rows does not carry over.",
}


def gap_sentence(facts: Facts) -> str:
    gap, score = facts["gap"], facts["score"]
    if None in (gap["ratio"], gap["validation"], score["low"], score["high"]):
        return ""
    metric = facts["metric"]
    error = f"error ({metric['perfect']:g} − {metric['name']})" if metric["perfect"] else "error"
    sentences = [f"The champion's training {error} is {percent(gap['ratio'])} of its validation error."]
    if gap["ratio"] < WIDE_GAP:
        sentences.append(_WIDE_GAP_MEANS.get(facts["verdict"], ""))
    is_flattered = (
        gap["validation"] > score["high"] if facts["metric"]["maximise"] else gap["validation"] < score["low"]
    )
    if is_flattered:
        sentences.append(
            "The validation score, which chose the model, is better than the final score's interval allows, so rely on "
            "the final score."
        )
    return " ".join(filter(None, sentences))


def rows_meant(name: str) -> str:
    """For a key of `scores`."""
    fixed = {"random_rows": "new rows like the table's", "later_rows": "later rows"}
    return fixed.get(name) or f"rows of a new {name.removeprefix('new_')}"


def standing(row: Facts) -> str:
    """Of the champion, against another row of the leaderboard."""
    if row["low"] is None or row["high"] is None:
        return "–"
    if row["low"] == row["high"] == 0:
        return "the same"
    if row["low"] > 0:
        return "better"
    return "worse" if row["high"] < 0 else "within noise"


def baselines_sentence(facts: Facts) -> str:
    parts = []
    for row in reversed(facts["baselines"]):
        if row["score"] is None or row["score"] == facts["metric"]["perfect"]:
            continue
        excess = worse_by(facts["score"]["value"], row["score"], facts["metric"])
        name = {"constant": "a constant guess", "untuned LightGBM": row["name"]}.get(row["name"], f"a {row['name']}")
        noise = " (within noise)" if standing(row) == "within noise" else ""
        size = f"{percent(abs(excess))} {'more' if excess > 0 else 'less'} than" if excess else "as much as"
        parts.append(f"{size} {name}{noise}")
    return f"Its error is {listed(parts)}." if parts else ""


def method_sentence(facts: Facts) -> str:
    validation = facts["validation"]
    text = f"Measured on {facts['scored_on']} ({counted(validation['scored_rows'], 'row')}). "
    if validation["protocol"] == "cross_validation":
        text += (
            "There is no separate holdout: each fold was predicted with the rounds and the ensemble that the "
            "other folds chose."
        )
    else:
        text += "These rows took no part in early stopping, or in any other choice."
    text += f" Trials were compared on {counted(validation['folds'], f'{validation["method"]} fold')}"
    return (
        f"{text}, training on a sample of {validation['train_rows']:,} rows." if validation["sampled"] else f"{text}."
    )


def decision_sentence(facts: Facts) -> str:
    quality = facts["quality"]
    if facts["task"] == "multiclass":
        if quality["has_class_weights"]:
            return (
                "Before a label is chosen, rare classes' probabilities are weighted up, as the validation folds chose."
            )
        return "The predicted label is the most probable class."
    decision, point = quality["decision"], quality["operating_point"]
    origin = f"tuned for {facts['metric']['name']}" if quality["has_class_weights"] else "the default"
    text = (
        f"The positive class is {decision['positive_class']!r}, with {percent(point['actual_share'])} of the rows. The "
        f"model predicts it at a probability above {decision['threshold']:.3g} ({origin})."
    )
    if not point["predicted_share"]:
        return f"{text} No row reaches that threshold, so use the probabilities, or tune for f1."
    return (
        f"{text} At that threshold it flags {percent(point['predicted_share'])} of the rows, with precision "
        f"{percent(point['precision'])} and recall {percent(point['recall'])}."
    )


def importance_sentence(facts: Facts) -> str:
    rises, metric = facts["importance"], facts["stopping_metric"]["name"]
    name, rise = next(iter(rises.items()))
    text = f"{name!r} matters most: shuffling it worsens validation {metric} by {figure(rise)}."
    if rise <= 0:
        text = f"Shuffling a column does not worsen validation {metric}."
    if facts["is_importance_cut_short"]:
        return f"{text} Time allowed {len(rises)} of {facts['inputs']:,} columns; `tuner report` tries them all."
    if len(rises) < facts["inputs"]:
        return f"{text} All {facts['inputs']:,} columns were shuffled, and these {len(rises)} move predictions most."
    return text


def hyperparameters_sentence(facts: Facts) -> str:
    ablation, confounded = facts["ablation"], "each dot is a trial of the search, and they differ in much else too"
    if not ablation:
        remedy = "" if facts["is_users_estimator"] else " `tuner report` changes one at a time, if the fits are quick."
        return f"Here {confounded}.{remedy}"
    trial = facts["trials"][ablation["trial"]] if ablation["trial"] >= 0 else facts["single"]
    which = f"Trial {trial['number']}" if trial["number"] >= 0 else "The plain booster"
    text = (
        f"{which} ({trial['backend']}) was fitted again with one hyperparameter changed at a time, on "
        f"{counted(ablation['folds'], 'validation fold')}."
    )
    if trial["ending"] == "fixed":
        text += " Early stopping chose their rounds."
    if ablation["learning_rate"] != trial["learning_rate"]:
        text += f" To save time, these fits had a learning rate of {parameter(ablation['learning_rate'])}."
    if any(
        len(ablation["effects"].get(name, [])) < 2
        for name in MAIN_PARAMETERS
        if name not in ("backend", "n_estimators")
    ):
        return f"{text} In a plot that names backends, {confounded}."
    return text


def refit_sentence(facts: Facts) -> str:
    """Why the parameters to paste are not quite their trial's."""
    trial, final = facts["single"], facts["best_params"]
    if trial is None or all(trial[key] == final[key] for key in ("learning_rate", "n_estimators")):
        return ""
    which = f"trial {trial['number']}" if trial["number"] >= 0 else "the plain booster above"
    text = (
        f"This is {which}, refitted. On the folds it had n_estimators {trial['n_estimators']} at a learning rate of "
        f"{parameter(trial['learning_rate'])}. The refit has {final['n_estimators']} at "
        f"{parameter(final['learning_rate'])}"
    )
    if final["learning_rate"] < trial["learning_rate"]:
        return f"{text}, since it has more rows, and had time for a lower rate."
    if final["n_estimators"] > trial["n_estimators"]:
        return f"{text}, since more rows support more rounds."
    return f"{text}, since time was short."
