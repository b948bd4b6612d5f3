"""Every number that decides how time is spent. A share is of the budget unless it says otherwise."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Policy:
    # The run as a whole
    start_up_share: float = 0.25  # the most that slow imports may take from the budget
    full_report_seconds: float = 10  # a shorter budget draws only the key plots
    full_closing_seconds: float = 2.0  # kept for saving, logging and a full report
    full_closing_share: float = 0.08  # the most of a shorter budget that this may be
    short_closing_seconds: float = 0.25  # and for a short one
    drawing_share: float = 0.06  # of the budget beyond `full_report_seconds`: how late a slow machine may go on drawing
    closing_seconds_per_column: float = 1.5e-4  # more, since each saved model describes every column
    closing_share: float = 0.2  # the most of a tiny budget that either may take
    resumed_seconds: float = 2.0  # the least that a resumed run gets, so that it can finish
    new_entity_share: float = 0.2  # for each model of entities never seen
    new_entity_trials: int = 6  # its trials, in a run without a clock

    # Baselines and probes
    baseline_share: float = 0.03  # of all workers' time, for each baseline
    forest_share: float = 0.01  # for the random forest, which seldom decides a verdict
    linear_seconds: float = 1.0  # a linear baseline this cheap is always fitted
    baseline_deadline_share: float = 0.2  # one that its estimate misjudged is given up by then
    probe_seconds: float = 0.8  # of one worker, for permutation importance
    probe_share: float = 0.04  # the most of a short budget that this may be
    ablation_budget: float = 30  # seconds, from which a run changes one hyperparameter at a time for its report
    ablation_share: float = 0.03  # kept for that, unless the table is sampled
    ablation_stretch: float = 3  # it may plan for this much more, since the refits leave workers idle
    rebuilt_ablation_seconds: float = 15  # of one worker, in `tuner report`

    # A trial's size: scale × budget ^ exponent × √workers seconds, so that a larger budget buys more and finer trials
    trial_scale: float = 0.16
    trial_exponent: float = 0.6
    rounds_scale: float = 300  # past scale × budget ^ exponent rounds, prediction slows more than the loss falls
    rounds_exponent: float = 0.4
    longest_rounds_budget: float = 600  # seconds, past which that cap grows no more
    trial_rounds_share: float = 0.7  # of that cap, which leaves the refit room to refine
    highest_rate: float = 0.35  # learning rates that a budget may choose
    lowest_rate: float = 0.01

    # Folds and samples
    typical_rounds: int = 300  # of a fit, before any has been seen
    validation_rows_scale: float = 1200  # × √(the budget on two workers): rows enough to rank its trials
    enough_validation_rows: int = 30_000
    few_validation_rows: int = 2000  # under these, further folds are worth a coarser trial
    most_folds: int = 20  # past five the rows are dealt again, which steadies a small table's choices
    sampling_below: float = 0.25  # trials train on a sample if they can afford less of a typical fit than this
    sample_stretch: float = 2.0  # the sample is this much larger than a typical fit affords, at a higher rate
    smallest_sample: int = 30_000

    # The search
    plain_share: float = 0.35  # of the trials' work, at least, goes to plain boosters
    first_trial_share: float = 0.6  # of the search's time, while there is no model yet
    first_fold_share: float = 0.5  # of what is left, for that trial's remaining folds
    fold_share: float = 0.95  # the same for later trials
    aim_share: float = 0.7  # of what is left, the most that a trial aims at
    longest_trial: float = 3  # times the usual one
    last_trial: float = 0.4  # times the usual one: a trial squeezed into less only loses
    cheap_trial: float = 0.2  # times the usual one: pruning it saves less than storing the next costs
    refining_from: float = 0.4  # when a search whose last fit repeats a trial gives its leader a lower rate
    champion_check: float = 1.5  # times the longest fit, for a configuration of the reigning champion
    overdue_seconds: float = 0.5  # with the share below, how late a fit may be before it is given up
    overdue_share: float = 0.02
    first_overdue_seconds: float = 2.0  # the same while there is no model, since the run would fail
    first_overdue_share: float = 0.1
    restart_seconds: float = 6.0  # with less left, a refit would be stuck behind a new worker's imports

    # The time kept for refits
    refit_share: float = 0.3
    sampled_refit_share: float = 0.55  # trials on a sample leave most of the learning to the refit
    needed_refit_share: float = 0.4  # the most, if the leader cannot be refitted in less

    # A refit's size
    rounds_growth: float = 0.4  # rounds grow with this power of the rows
    unwatched_round: float = 0.92  # of a trial's round, which also scored validation rows
    fine_rate: float = 0.02  # a lower learning rate gains little
    coarsest_rate: float = 0.5
    refinements: tuple[float, ...] = (4, 3, 2.4, 1.9, 1.5, 1.2, 1, 0.8, 0.6, 0.45, 0.3, 0.2, 0.1)  # on the rounds
    least_refinement: float = 1.2  # a smaller one is not worth changing the trial's parameters
    coarse_below: float = 0.8  # a refit with fewer rounds than this is not the model that its folds scored
    refit_rounds: float = 1.3  # times the cap on rounds
    sampled_refit_rounds: float = 2.0
    thread_gain: float = 0.7  # speed grows with this power of a fit's threads
    threaded_rows: int = 5000  # smaller tables gain nothing from threads

    # A refit's margins. `refits.RefitWindow` adds them up.
    ensemble_share: float = 0.9  # of the refits' time, for choosing members
    refining_margin: float = 1.25  # fits overrun their estimates, and a missed one loses more than a finer one gains
    overrun: float = 1.02  # with the grace, how far past their time refits may run
    grace_seconds: float = 0.4
    delivery_seconds: float = 0.3  # with the share below, for a refit that has stopped to arrive
    delivery_share: float = 0.03
    least_refit_seconds: float = 0.05
    interrupted_seconds: tuple[float, float] = (2.0, 20.0)  # the least and the most after Ctrl-C


POLICY = Policy()
