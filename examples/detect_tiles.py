"""A torchvision detector on tiles of a large frame. Its predictions are merged and stored as model rows.

python examples/detect_tiles.py [CONFIG]
"""

import sys
from pathlib import Path

import synthetic
import torch
from torch import nn
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.faster_rcnn import AnchorGenerator, FastRCNNPredictor, TwoMLPHead
from torchvision.ops import Conv2dNormActivation, MultiScaleRoIAlign, box_iou

import vidlabel_data as vd

TOOL, EPOCHS = "tiny-faster-rcnn", 3


def tiny_faster_rcnn(classes: int, side: int) -> nn.Module:
    """Small enough for one core. `fasterrcnn_resnet50_fpn` takes the same inputs."""
    backbone = nn.Sequential(*(Conv2dNormActivation(*x, stride=2) for x in ((3, 12), (12, 24), (24, 32))))
    backbone.out_channels = 32
    return FasterRCNN(
        backbone,
        min_size=side,
        max_size=side,
        rpn_anchor_generator=AnchorGenerator(sizes=((20,),), aspect_ratios=((1.0,),)),
        rpn_post_nms_top_n_train=24,
        rpn_post_nms_top_n_test=24,
        box_roi_pool=MultiScaleRoIAlign(["0"], output_size=4, sampling_ratio=1),
        box_head=TwoMLPHead(32 * 4 * 4, 64),
        box_predictor=FastRCNNPredictor(64, classes + 1),
        box_nms_thresh=0.2,
    )


def f1_score(found: list[dict], truth: list[dict], shift: int = 0) -> float:
    """An object is found by a box of its label with an IoU of 0.5. Boxes `shift` frames off score by chance."""

    def boxes_and_groups(rows: list[dict], shift: int) -> tuple[torch.Tensor, torch.Tensor]:
        boxes = torch.tensor([[row[x] for x in ("x0", "y0", "x1", "y1")] for row in rows]).reshape(-1, 4)
        return boxes, torch.tensor([hash((x["video_id"], x["start_frame"] + shift, x["label"])) for x in rows])

    (boxes, groups), (true_boxes, true_groups) = boxes_and_groups(found, shift), boxes_and_groups(truth, 0)
    hits = ((box_iou(boxes, true_boxes) >= 0.5) & (groups[:, None] == true_groups)).any(dim=0)
    return 2 * int(hits.sum()) / (len(found) + len(truth))


def main(config: vd.Config) -> None:
    folder = synthetic.orchard(config.dataset_location)
    train, val = config.loader("train"), config.loader("val")
    print(train.dataset, train.dataset.class_names)
    torch.manual_seed(0)
    model = tiny_faster_rcnn(len(train.dataset.class_names), side=96)
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 6e-3, total_steps=EPOCHS * len(train))
    for epoch in range(EPOCHS):
        for batch in train:
            loss = sum(model(*vd.to_detection(batch)).values())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")

    model.eval()
    with torch.no_grad():
        results = [x for batch in val for x in vd.to_source(batch, model(vd.to_detection(batch)[0]))]
    rows = vd.to_rows(results, val.dataset, tool=TOOL)
    with folder.transaction() as change:
        change.delete_annotations(tool=TOOL)  # those of an earlier run
        change.add_annotations(rows)
    print(f"stored {len(rows)} model rows from {len(results)} tiles")

    found, truth = (
        folder.annotations(video_id=val.dataset.video_ids, origin=x).to_pylist() for x in ("model", "other")
    )
    print(
        f"validation F1 {f1_score(found, truth):.2f} (chance {f1_score(found, truth, 1):.2f}) on {len(truth)} objects"
    )


if __name__ == "__main__":
    main(vd.load_config(sys.argv[1] if sys.argv[1:] else Path(__file__).parent / "../configs/detect_tiles.yaml"))
