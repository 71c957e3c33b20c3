"""Fine-tunes a classifier on a Hugging Face dataset, straight from its Parquet files.

    hf download ethz/food101 --repo-type dataset --local-dir food101
    python examples/hugging_face.py food101 classifier.pt

It needs pyarrow and what fine_tune.py needs, but not the datasets package. The files' own metadata
says which column is the picture, which is the label, and what the classes are called.
"""

from fine_tune import argument_parser, fine_tune

import stoker

if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("--held-out", default="validation", help="the split to validate on")
    options = parser.parse_args()
    train = stoker.open(options.data / "**/train-*.parquet")
    held_out = stoker.open(options.data / f"**/{options.held_out}-*.parquet")
    print(f"{len(train)} and {len(held_out)} pictures of {len(train.classes)} classes")
    fine_tune(train, held_out, options)
