"""Sample clips by view: each view is a source of clips, with its labels in its own pixels.

vidlabel-data demo
python examples/clips_by_view.py [DATASET]
"""

import sys
from collections import Counter

import vidlabel_data as vd

if __name__ == "__main__":
    folder = sys.argv[1] if len(sys.argv) > 1 else "vidlabel-demo/dataset"
    clips = vd.ClipDataset(folder, release="latest", views=["right-*"], length=4, stride=4, output_size=(48, 48))
    print(clips)

    batch = vd.collate([clips[0]])
    _, targets = vd.to_detection(batch)
    print(f"\nThe first clip, through {batch['view_id'][0]}:")
    for target, source in zip(targets, vd.to_source(batch, targets), strict=True):
        boxes = f"{target['boxes'].tolist()} in the view, {source['boxes'].tolist()} in the video"
        print(f"  frame {source['frame_index']:2}: {source['labels']} at {boxes}")

    loader = vd.make_loader(clips, batch_size=8, num_workers=2, shuffle=True)
    counts = Counter(view for batch in loader for view in batch["view_id"])
    print("\nClips of each view in one shuffled epoch:", dict(sorted(counts.items())))
