"""A mixture, from its components' log probabilities and scores.

Each component's mu lies exp(gap) above that of the one before. Its share parameter is the logit of
its fraction of itself and all earlier components.
"""

from bambi_binned.latent.elementary import exp, expit, log, softplus
from bambi_binned.likelihood.records import Block, Likelihood, Member, Workspace
from bambi_binned.native import Reals, copy, entry, fill, helper


@entry
def mix(data: Likelihood, block: Block, work: Workspace) -> None:
    """The mixture's log probabilities replace those of its first component."""
    _place_components(data, block.size, work)
    for number in range(len(work.members)):
        block.method(data, block, work, work.members[number].component)
    _find_responsibilities(block.size, work)
    _combine_scores(block.size, work)


@helper
def _place_components(data: Likelihood, size: int, work: Workspace) -> None:
    copy(work.values[0], work.members[0].mu, size)
    for number in range(1, len(work.members)):
        member = work.members[number]
        log_gap = work.values[member.gap_row]
        for i in range(size if data.gaps_vary else 1):
            member.gap[i] = exp(log_gap[i])
        if not data.gaps_vary:
            fill(member.gap, size, member.gap[0])
        before = work.members[number - 1].mu
        for i in range(size):
            member.mu[i] = before[i] + member.gap[i]

    # From the last component down, the first one keeps what the others leave.
    left = work.members[0].log_share
    fill(left, size, 0.0)
    for number in range(len(work.members) - 1, -1, -1):
        member = work.members[number]
        if number:
            log_odds = work.values[member.share_row]
            for i in range(size if data.shares_vary else 1):
                member.fraction[i] = expit(log_odds[i])
                member.log_share[i] = left[i] - softplus(-log_odds[i])
                left[i] -= softplus(log_odds[i])
        if not data.shares_vary:
            fill(member.fraction, size, member.fraction[0])
            fill(member.log_share, size, member.log_share[0])


@helper
def _find_responsibilities(size: int, work: Workspace) -> None:
    largest = work.mixture.largest
    total = work.mixture.total
    # Not minus infinity, which could not be subtracted from itself.
    fill(largest, size, -1e308)
    fill(total, size, 0.0)
    for number in range(len(work.members)):
        member = work.members[number]
        for i in range(size):
            joint = member.component.logp[i] + member.log_share[i]
            member.responsibility[i] = joint
            largest[i] = joint if joint > largest[i] else largest[i]
    for number in range(len(work.members)):
        responsibility = work.members[number].responsibility
        for i in range(size):
            responsibility[i] = exp(responsibility[i] - largest[i])
            total[i] += responsibility[i]
    for i in range(size):
        work.component.logp[i] = largest[i] + log(total[i])
        total[i] = 1 / total[i]
    for number in range(len(work.members)):
        responsibility = work.members[number].responsibility
        for i in range(size):
            responsibility[i] *= total[i]


@helper
def _combine_scores(size: int, work: Workspace) -> None:
    for row in range(len(work.scores)):
        fill(work.scores[row], size, 0.0)
    # A gap moves its component and all later ones, whose scores in mu are summed by then.
    d_mu = work.scores[0]
    for number in range(len(work.members) - 1, -1, -1):
        member = work.members[number]
        for own in range(len(member.rows)):
            _add_share(member, member.scores[own], work.scores[member.rows[own]], size)
        d_gap = work.scores[member.gap_row]
        for i in range(size if number else 0):
            d_gap[i] = member.gap[i] * d_mu[i]

    so_far = work.mixture.total
    copy(work.members[0].responsibility, so_far, size)
    for number in range(1, len(work.members)):
        member = work.members[number]
        d_share = work.scores[member.share_row]
        for i in range(size):
            so_far[i] += member.responsibility[i]
            d_share[i] = member.responsibility[i] - so_far[i] * member.fraction[i]


@helper
def _add_share(member: Member, score: Reals, total: Reals, size: int) -> None:
    """A component that cannot have given the cell has no score there."""
    for i in range(size):
        term = member.responsibility[i] * score[i]
        total[i] += term if member.responsibility[i] != 0 else 0.0
