"""Fit the speaking filter for its posteriors, and not for its likelihoods: the evidence is far from independent."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import trange

from lipbeam.speaking.evidence import N_SPAN_INPUTS, N_WHOLE_INPUTS, SPAN_PLACE, WHOLE_INPUTS, WHOLE_PLACE
from lipbeam.speaking.filter import MIRRORED, N_STATES, OWNERS, SPEAKS, Layers, SpeakingFilter
from lipbeam_tools.speaking.lessons import KEPT_EVERY, Lesson

WIDTH, MOVE_WIDTH, BATCH = 64, 24, 128
LEARNING_RATE, DECAY = 0.02, 0.15
JITTER, SPAN_JITTER = 0.3, 0.1  # the noise on the whole history's inputs, and on the spans'
WITHHELD_SHARE = 0.3  # of lessons that are learnt without the place
RECENT_WEIGHT, PAST_WEIGHT = 0.7, 0.7  # of speech now and of speech before, against whose it is
# Moves are rare. Given any other input, the filter learns which scenes had one, and raises false alarms in new ones.
SIGNS_OF_A_MOVE = ("worth", *WHOLE_INPUTS[WHOLE_INPUTS.index("surprise") : WHOLE_INPUTS.index("shift") + 1])


class TrainableLayers(nn.Module):
    def __init__(self, n_inputs: int, finds_moves: bool) -> None:
        """A move is told by hidden units of its own, which read only its signs."""
        super().__init__()
        width, n_outputs = WIDTH + finds_moves * MOVE_WIDTH, N_STATES + finds_moves
        self.hidden, self.out = nn.Linear(n_inputs, width), nn.Linear(width, n_outputs, bias=False)
        self.mirrored = [*MIRRORED, *range(N_STATES, n_outputs)]
        self.reads = torch.ones(n_inputs, width)
        self.tells = torch.block_diag(torch.ones(WIDTH, N_STATES), torch.ones(width - WIDTH, n_outputs - N_STATES)) / 2
        if finds_moves:
            self.reads[[name not in SIGNS_OF_A_MOVE for name in WHOLE_INPUTS], WIDTH:] = 0

    def weights(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.hidden.weight.T * self.reads, self.hidden.bias, self.out.weight.T * self.tells

    def forward(self, sides: Tensor) -> Tensor:
        hidden, bias, out = self.weights()
        first, second = functional.linear(sides, hidden.T, bias).relu() @ out
        return first + second[..., self.mirrored]

    def arrays(self) -> Layers:
        return Layers(*(part.detach().numpy().copy() for part in self.weights()))


class TrainableFilter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.span = TrainableLayers(N_SPAN_INPUTS, finds_moves=False)
        self.whole = TrainableLayers(N_WHOLE_INPUTS, finds_moves=True)
        # To begin with, speech comes and goes in a second or two, and whose the sound is seldom changes.
        same_owner = OWNERS[:, None] == OWNERS
        self.moves = nn.Parameter(torch.tensor(-6 + 4 * same_owner + 2 * np.eye(N_STATES), dtype=torch.float32) / 3)
        self.first = nn.Parameter(torch.zeros(N_STATES))

    def chain(self) -> tuple[Tensor, Tensor]:
        moves = 1.5 * (self.moves + self.moves[MIRRORED][:, MIRRORED])
        return (self.first + self.first[MIRRORED]).softmax(0), moves.softmax(1)

    def forward(self, spans: Tensor, whole: Tensor, is_there: Tensor) -> tuple[Tensor, Tensor]:
        """Shorter lessons are padded in front. Returns the (n_spans, batch, N_STATES) posteriors, and a move's odds."""
        (start, transitions), scores, summed_up = self.chain(), self.span(spans), self.whole(whole)
        scores = torch.cat([scores[:-1], scores[-1:] + summed_up[:, :N_STATES]])
        likelihoods = (scores.softmax(2) + 1e-12).unbind()
        before, after, prior = [], [torch.ones_like(likelihoods[0])], start
        for likelihood, there in zip(likelihoods, is_there[..., None], strict=True):
            before.append(normalised(prior * likelihood))
            prior = torch.where(there, before[-1] @ transitions, start)
        for likelihood in likelihoods[:0:-1]:
            after.append(normalised((after[-1] * likelihood) @ transitions.T))
        return normalised(torch.stack(before) * torch.stack(after[::-1])), summed_up[:, N_STATES]

    def arrays(self) -> SpeakingFilter:
        start, transitions = (part.detach().numpy() for part in self.chain())
        return SpeakingFilter(start, transitions, self.span.arrays(), self.whole.arrays())


def normalised(values: Tensor) -> Tensor:
    return values / values.sum(-1, keepdim=True)


class Stack(NamedTuple):
    """Lessons along the first axis, with the shorter ones padded in front."""

    spans: Tensor
    whole: Tensor
    speaks: Tensor  # -1 in the padding
    owners: Tensor
    changed: Tensor


def stacked(lessons: Sequence[Lesson]) -> Stack:
    n_spans = max(len(lesson.speaks) for lesson in lessons)
    spans = np.zeros((len(lessons), 2, n_spans, N_SPAN_INPUTS), np.float16)
    speaks = np.full((len(lessons), n_spans), -1, np.float32)
    for n, lesson in enumerate(lessons):
        spans[n, :, -len(lesson.speaks) :], speaks[n, -len(lesson.speaks) :] = lesson.spans, lesson.speaks
    _, whole, _, owners, changed = zip(*lessons, strict=True)
    return Stack(*map(torch.from_numpy, (spans, np.array(whole), speaks, np.array(owners), np.array(changed, "f"))))


def varied_inputs(batch: Stack) -> tuple[Tensor, Tensor]:
    """Each side comes first. In some lessons the place is withheld, as `Evidence.without_place` does."""
    spans, whole = batch.spans.permute(1, 2, 0, 3).contiguous().float(), batch.whole.transpose(0, 1).clone()
    is_withheld = torch.rand_like(batch.changed) < WITHHELD_SHARE
    for inputs, first in ((spans, SPAN_PLACE), (whole, WHOLE_PLACE)):
        inputs[..., first:] *= ~is_withheld[:, None]
        inputs[..., -1] = is_withheld
    # Scenes are few, and without this the filter would learn to know each one by its constant inputs.
    return spans + SPAN_JITTER * torch.randn_like(spans[0, 0]), whole + JITTER * torch.randn_like(whole)


def loss_of(model: TrainableFilter, batch: Stack) -> Tensor:
    """The cross-entropies of whose the sound is, of speech now, of speech before, and of a move."""
    is_there, spoke = batch.speaks.T >= 0, batch.speaks.T.clip(0, 1)
    states, change_odds = model(*varied_inputs(batch), is_there)
    whose = -(batch.owners * (states[-1] @ torch.eye(4)[OWNERS] + 1e-5).log()).sum(1)
    speech = functional.binary_cross_entropy(states[..., SPEAKS].sum(2).clamp(1e-5, 1 - 1e-5), spoke, reduction="none")
    move = functional.binary_cross_entropy_with_logits(change_odds, batch.changed, reduction="none")
    # Every lesson with a move was kept, and only some of the others.
    kept = 1 - batch.changed * (1 - 1 / KEPT_EVERY)
    return (kept * (whose + RECENT_WEIGHT * speech[-1] + move)).mean() + PAST_WEIGHT * speech[is_there].mean()


def fit_filter(model: TrainableFilter, lessons: Sequence[Lesson], n_steps: int) -> None:
    stack = stacked(lessons)
    matrices = [weight for name, weight in model.named_parameters() if name.endswith("weight")]
    others = [weight for name, weight in model.named_parameters() if not name.endswith("weight")]
    optimiser = torch.optim.AdamW([{"params": matrices, "weight_decay": DECAY}, {"params": others, "weight_decay": 0}])
    for step in trange(n_steps, desc="fitting", disable=None, leave=False):
        optimiser.zero_grad()
        drawn = torch.randint(len(lessons), (BATCH,))
        loss_of(model, Stack(*(part[drawn] for part in stack))).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        for group in optimiser.param_groups:
            group["lr"] = LEARNING_RATE * min((step + 1) / 20, 1 - step / n_steps)
        optimiser.step()
