"""The method `asd-uanet`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gazefold._utils.cache import Arrays
from gazefold.core.cohort import Recordings
from gazefold.exceptions import require_extra
from gazefold.methods._torch.weights import compute_weights_fingerprint
from gazefold.methods.base import MAIN_OUTPUT, Method, Unscorable, scores
from gazefold.methods.fitting import Prepared, State, TrainingSet
from gazefold.methods.reporting import ExplanationContext, HeldOutPredictions, SectionContext
from gazefold.methods.uanet.domains import split_domains
from gazefold.methods.uanet.ranking import ValidationPredictions, Vote, evaluate_votes, select_best_vote
from gazefold.methods.uanet.settings import HEATMAP_SIZE, UANetSettings
from gazefold.methods.uanet.voting import Member, build_paper_ensemble, list_candidate_ensembles
lazy from gazefold.methods.uanet.members import FittedMember, MemberTrainer, extract_frozen_features
lazy from gazefold.methods.uanet.sections import build_explanation_section, build_summary_section
lazy from gazefold.methods.uanet.summary import EnsembleSummary, summarize_ensemble
lazy from gazefold.preprocessing.faces.crops import load_face_crop
lazy from gazefold.report.section import Section

# The approximate mean time of the default members for one photograph, on one core.
_FORWARD_PASS_S = 0.15


class UANet(Method):
    """Networks trained on the face photographs of each domain, combined by a weighted vote.

    `State.values` holds `members` (network and domain pairs), `votes` (a list of `Vote`) and `main` (the
    index of the vote that gives the prediction). Array keys start with the index of their member.
    """

    name = "asd-uanet"
    variants = ("frozen", "quick")
    Settings = UANetSettings
    order = 40
    section = "uanet"
    uses_torch = True
    references = (
        "Alam, M. S., Rashid, M. M., Jazlan, A., Alahi, M. E. E., Kchaou, M., & Alharthi, K. A. B. (2025). "
        "Robust autism spectrum disorder screening based on facial images (for disability diagnosis): "
        "A domain-adaptive deep ensemble approach. Diagnostics, 15(13), 1601.",
        "Selvaraju, R. R., et al. (2017). Grad-CAM: Visual explanations from deep networks via "
        "gradient-based localization. IEEE International Conference on Computer Vision, 618–626.",
    )

    def __init__(self, variant: str | None = None, settings: Mapping[str, Any] = {}, device: str = "auto"):
        if variant == "quick":
            settings = {"members": "mobilenetv2_100", **settings}
        super().__init__(variant, settings, device)
        self.is_frozen = variant is not None
        # Fine-tuning is dominated by Xception's activations for a batch of 32.
        self.memory_gb = 1.5 if self.is_frozen else 8.0
        self.description = _describe_method(self.settings, self.is_frozen)

    @classmethod
    def get_auto_variant(cls, recordings: Recordings) -> str | None:
        return "quick" if set(recordings.get_tables()) == {"faces"} else None

    def lacks(self, recordings: Recordings) -> str | None:
        return "photographs of faces" if recordings.faces is None else None

    def get_preparation_key(self) -> Any:
        sources = {network: self.settings.get_weights(network) for network in self.settings.members}
        if not self.is_frozen:  # a fine-tuned model stores all weights, so its checkpoints may be absent
            sources = {
                network: path for network, path in sources.items() if Path(path).expanduser().is_file()
            }
        fingerprints = [compute_weights_fingerprint(*source) for source in sources.items()]
        return [self.name, self.is_frozen, fingerprints, self.settings.image_px if self.is_frozen else None]

    def estimate_cpu_seconds(self, recordings: Recordings, fit_count: int) -> float:
        photograph_count = 0 if recordings.faces is None else recordings.faces.height
        # A training step costs about three forward passes, and a fit sees about 70% of the photographs.
        pass_count = 1 if self.is_frozen else 3 * 0.7 * fit_count * self.settings.epochs
        return photograph_count * len(self.settings.members) * pass_count * _FORWARD_PASS_S

    def prepare(self, recordings: Recordings) -> Arrays:
        require_extra("networks", "torch", "timm")
        if (faces := recordings.faces) is None:
            raise Unscorable("no photograph with one face")
        crops = np.stack([load_face_crop(row)["crop"] for row in faces.iter_rows(named=True)])
        arrays = {
            "domain": np.array(faces["domain"].fill_null("").to_list()),
            "domain_order": faces["domain_order"].to_numpy(),
        }
        if not self.is_frozen:
            return arrays | {"crops": crops}
        return arrays | extract_frozen_features(crops, self.settings, self.device)

    def fit(self, training: TrainingSet, seed: int) -> State:
        """Train each member once. Ensembles only refer to members and weight them."""
        networks, participants = self.settings.members, list(training.prepared.values())
        splits = split_domains(training, seed)
        validation_indices = np.unique(np.concatenate([split.validation_indices for split in splits]))
        validation = ValidationPredictions(
            [participants[index] for index in validation_indices], training.labels[validation_indices]
        )
        weight_arrays: dict[str, np.ndarray] = {}
        members: list[Member] = []
        for split in splits:
            inputs = [participants[index] for index in split.train_indices]
            for member in (Member(network, split.domain) for network in networks):
                fitted = self._create_trainer().fit(
                    member, inputs, training.labels[split.train_indices], seed
                )
                validation.probabilities[member] = list(
                    map(fitted.predict_probabilities, validation.participants)
                )
                weight_arrays |= fitted.export_arrays(f"{len(members)}.")
                members.append(member)
        domains = [split.domain for split in splits]
        votes = evaluate_votes(list_candidate_ensembles(networks, domains), members, validation)
        member_indices = None
        if self.settings.ensemble == "paper":
            member_indices = [members.index(member) for member in build_paper_ensemble(networks, domains)]
        main_index = select_best_vote(votes, self.settings.voting, member_indices)
        return State(
            weight_arrays,
            {"members": [list(member) for member in members], "votes": votes, "main": main_index},
        )

    def export_state(self, state: State) -> State:
        """Keep the members of the main vote, and the votes that use only those."""
        main_vote = _get_main_vote(state)
        new_indices = {old: new for new, old in enumerate(main_vote["members"])}
        votes = [vote for vote in state.values["votes"] if set(vote["members"]) <= new_indices.keys()]
        arrays = {
            f"{new}.{name.partition('.')[2]}": array
            for old, new in new_indices.items()
            for name, array in state.arrays.items()
            if name.startswith(f"{old}.")
        }
        values = {
            "members": [state.values["members"][old] for old in new_indices],
            "votes": [vote | {"members": [new_indices[old] for old in vote["members"]]} for vote in votes],
            "main": votes.index(main_vote),
        }
        return State(arrays, values)

    def predict(self, state: State, prepared: Prepared) -> pl.DataFrame:
        """Return one row per photograph and vote. `own_domain` marks the vote's training domains."""
        members = [Member(*member) for member in state.values["members"]]
        member_probabilities = np.array(
            [
                np.concatenate([fitted.predict_probabilities(arrays) for arrays in prepared.values()])
                for fitted in self._restore_members(state, range(len(members)))
            ]
        )
        photographs = _build_photograph_table(prepared)
        tables = []
        for output, vote in [
            (MAIN_OUTPUT, _get_main_vote(state)),
            *((None, vote) for vote in state.values["votes"]),
        ]:
            ensemble = [members[index] for index in vote["members"]]
            name, domains = " + ".join(map(str, ensemble)), [member.domain for member in ensemble]
            tables.append(
                scores(
                    photographs["participant"].to_list(),
                    (vote["weights"] @ member_probabilities[vote["members"]]).clip(0, 1),
                    sample=photographs["sample"],
                    output=output or (f"{vote['rule']}: {name}" if vote["rule"] else name),
                    domain=photographs["domain"],
                    own_domain=None in domains or photographs["domain"].is_in(domains).fill_null(False),
                ).with_columns(ensemble=pl.lit(name), rule=pl.lit(vote["rule"], pl.String))
            )
        return pl.concat(tables)

    def explain(self, state: State, prepared: Prepared) -> dict[str, pl.DataFrame]:
        """Return the main vote's member `weights`, and each photograph's `grad_cam` map.

        The `heat` column is the weighted sum of the members' maps in row-major order. Positive values
        increase the log odds of label 1.
        """
        vote = _get_main_vote(state)
        heatmaps = sum(
            weight
            * np.concatenate([fitted.compute_grad_cam(arrays, HEATMAP_SIZE) for arrays in prepared.values()])
            for weight, fitted in zip(
                vote["weights"], self._restore_members(state, vote["members"]), strict=True
            )
        )
        names = [str(Member(*state.values["members"][index])) for index in vote["members"]]
        weights = pl.DataFrame({"member": names, "weight": vote["weights"]})
        return {
            "grad_cam": _build_photograph_table(prepared).with_columns(
                heat=np.reshape(heatmaps, (-1, HEATMAP_SIZE**2))
            ),
            "weights": pl.DataFrame({"participant": list(prepared)}).join(weights, how="cross"),
        }

    def summarize(self, held_out: HeldOutPredictions) -> EnsembleSummary:
        return summarize_ensemble(held_out)

    def build_section(self, summary: EnsembleSummary, context: SectionContext) -> Section:
        return build_summary_section(summary, context)

    def build_explanation(self, context: ExplanationContext) -> Section:
        return build_explanation_section(context)

    def _create_trainer(self) -> MemberTrainer:
        return MemberTrainer(self.settings, self.is_frozen, self.device)

    def _restore_members(self, state: State, indices: Sequence[int]) -> Iterator[FittedMember]:
        for index in indices:
            if (key := (index, self.device)) not in state.cache:
                member = Member(*state.values["members"][index])
                state.cache[key] = self._create_trainer().restore_member(member, state.arrays, f"{index}.")
            yield state.cache[key]


def _get_main_vote(state: State) -> Vote:
    return state.values["votes"][state.values["main"]]


def _build_photograph_table(prepared: Prepared) -> pl.DataFrame:
    rows = [
        (participant_id, index, domain or None)
        for participant_id, arrays in prepared.items()
        for index, domain in enumerate(arrays["domain"].tolist())
    ]
    return pl.DataFrame(
        rows, {"participant": pl.String, "sample": pl.Int64, "domain": pl.String}, orient="row"
    )


def _describe_method(settings: UANetSettings, is_frozen: bool) -> str:
    training = (
        "A dense head on each frozen network was trained" if is_frozen else "Each network was fine-tuned"
    )
    if not is_frozen and not settings.as_published:
        training += ", from a head fitted to its features and with its BatchNorm statistics fixed,"
    rule = {
        "fppr": "the Fifty Percent Priority Rule of ASD-UANet, ranked by their accuracy on",
        "average": "plain averaging, after setting aside",
    }[settings.voting]
    selection = (
        " The ensemble was chosen on the same participants." if settings.ensemble == "validation" else ""
    )
    return (
        f"Level crops of the faces were given to {', '.join(settings.members)}. {training} on each domain "
        f"for {settings.epochs} epochs (Adagrad, rate {settings.get_learning_rate(is_frozen):g}, batches of "
        f"up to 32, classes and participants drawn equally). Members were combined by {rule} a fifth of the "
        f"training participants.{selection} Grad-CAM (Selvaraju et al., 2017) showed where they looked."
    )
