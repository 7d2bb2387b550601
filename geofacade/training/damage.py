"""The recipe for roof damage: DamageNet, or any YOLO for masks, on real and implanted damage."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from torch import nn

from geofacade.errors import InputError
from geofacade.jobs.options import worker_count
from geofacade.labels.confusion import best_confidence, quiet_confidence
from geofacade.labels.data import Data
from geofacade.labels.flags import Trial, flags_by_class, strongest
from geofacade.labels.roofs import Inspected, as_roofs
from geofacade.labels.sites import photo_sites
from geofacade.labels.splits import split
from geofacade.networks.architectures import runnable, task_of
from geofacade.networks.output import save_with_spec
from geofacade.networks.runtime import Runtime
from geofacade.networks.spec import ModelSpec
from geofacade.networks.torch_runtime import TorchRuntime
from geofacade.progress import Progress
from geofacade.roofs.damage import CLASSES
from geofacade.roofs.inspection import ROOF_RESOLUTION_M
from geofacade.store.schema import ROOFING
from geofacade.training.course import Course, Material, mean_scores
from geofacade.training.implants.shapes import TESTING, TRAINING
from geofacade.training.implants.trial import implanted
from geofacade.training.losses.regions import region_loss
from geofacade.training.losses.yolo import yolo_loss
from geofacade.training.recipes import Settings
from geofacade.training.roof_chips import RoofChips
from geofacade.training.starting import Start

_BOARD_PX = 384
_PICTURE_PX = 192


def train_damage(
    data: Data, settings: Settings, target: Path, *, work: Path, scratch: Path, device: str, progress: Progress
) -> dict[str, object]:
    """Train, tune the confidence, score on real and on implanted damage, and write the model. Returns its card."""
    start = Start.of(settings, only_boxes=False)
    if (task := task_of(start.architecture)) not in ("regions", "segment"):
        raise InputError(f"{start.architecture} cannot outline damage. Name damagenet, or a YOLO such as yolov8n-seg.")
    resolution_m = settings.resolution_m or (start.spec and start.spec.resolution_m) or ROOF_RESOLUTION_M
    pictures = photo_sites(
        data.photos, scratch, resolution_m=resolution_m, long_side_px=_PICTURE_PX, pixel_m=settings.pixel_m
    )
    sites = split([*data.sites, *(as_roofs(site, site.photo.source) for site in pictures if site.photo)])
    train, tune, score = ([Inspected.of(s) for s in sites if s.role == role] for role in ("train", "tune", "score"))
    for use, held_out in (("tune", tune), ("score", score)):
        if not any(((site.kinds == ROOFING) & ~site.damaged).any() for site in held_out):
            raise InputError(f"No sound roof is left to {use} on. Label sound roofs too, spread over all the ground.")
    others = {name for site in train for name in site.marks.classes} - set(CLASSES)
    spec = ModelSpec(
        task=task, architecture=start.architecture, classes=(*CLASSES, *sorted(others)), resolution_m=resolution_m
    )
    chips = RoofChips(train, resolution_m, scratch, precipitation=settings.precipitation)
    rehearsal = implanted(tune, TRAINING, resolution_m, scratch / "tune.tif")

    def trials(runtime: Runtime, where: Sequence[Inspected]) -> list[Trial]:
        return [Trial.run(site, runtime, workers=worker_count(None)) for site in where]

    def check(network: nn.Module) -> float:
        runtime = TorchRuntime(runnable(network), spec, device, half=False)
        return mean_scores([trial.sample for trial in trials(runtime, [rehearsal, *tune])], 1.0).map50 or 0.0

    side_px = settings.chip_px or _BOARD_PX
    taught = Material.of([site for site in sites if site.role == "train"], settings.credit)
    course = Course(settings, start, spec, taught, work, scratch)
    runtime, history = course.run(
        draw=lambda rng: chips.boards(rng, settings.batch, side_px),
        criterion=lambda network: region_loss(spec.classes) if task == "regions" else yolo_loss(network, spec.classes),
        check=check,
        per_epoch=max(chips.pixels // side_px**2, 1),
        device=device,
        progress=progress,
    )
    confidence = _confidence(trials(runtime, [rehearsal])[0], trials(runtime, tune))
    spec = replace(runtime.spec, thresholds={**spec.thresholds, "confidence": confidence})
    (simulated,) = trials(runtime, [implanted(score, TESTING, resolution_m, scratch / "score.tif")])
    card = course.card(history) | course.report([simulated.sample], confidence, history)
    flags = flags_by_class(trials(runtime, score), confidence)["any"]
    card["scored_on"] = (
        f"Outlines: simulated damage, implanted in {len(simulated.truth.outlines):,} sound roofs. Flags: the labels of "
        f"{flags.damaged + flags.sound:,} real roofs. None was trained or tuned on."
    )
    card["scores"] |= asdict(flags)
    save_with_spec(course.draft, replace(spec, card=card), target)
    progress("Scoring", 1, 1)
    return card


def _confidence(rehearsal: Trial, real: Sequence[Trial]) -> float:
    """Return the best threshold for implanted damage, raised until few real, sound roofs are flagged."""
    sample = rehearsal.sample
    marks = replace(
        sample, found=sample.found[sample.found.classes != ROOFING], truth=sample.truth[sample.truth.classes != ROOFING]
    )
    damaged, scores = strongest(real)
    quiet = quiet_confidence(scores[~damaged].tolist())
    return round(min(max(best_confidence([marks]), quiet), 0.95), 3)
