"""Requests before the first batch, to moto's S3 server on loopback. It needs the `s3` extra and `moto[server]`.

The server gets the release, and of the videos only those that the first batch needs, since it takes minutes to store
all. So listings are counted apart: they alone could grow with the videos that are left out. The client also
lists a key that it does not find, to see whether it is a folder.
"""

import json
import logging
import os
import shutil
import tempfile
import threading
from collections import Counter
from pathlib import Path

import vidlabel_data as vd
from scale_parts import inputs
from scale_parts.processes import in_new_process


def serve(requests: Counter) -> None:
    """Start the server, and point this process's clients at it and at nothing else."""
    from moto.server import DomainDispatcherApplication, create_backend_app
    from werkzeug.serving import make_server

    moto = DomainDispatcherApplication(create_backend_app)

    def counting(environ, start_response):
        requests["LIST" if "list-type" in environ["QUERY_STRING"] else environ["REQUEST_METHOD"]] += 1
        return moto(environ, start_response)

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, counting, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{server.server_port}",
        AWS_ACCESS_KEY_ID="testing",
        AWS_SECRET_ACCESS_KEY="testing",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        no_proxy="127.0.0.1",
    )


def requests_before_first_batch(config: Path) -> Counter:
    serve(requests := Counter())
    import boto3

    client, root = boto3.client("s3"), config.with_name("dataset")
    client.create_bucket(Bucket="scale")
    files = {x.relative_to(root).as_posix(): x.read_bytes() for x in root.glob("compiled/**/*") if x.is_file()}
    files |= {x.name: x.read_bytes() for x in root.glob("*.json")}
    for number in inputs.first_needed(config):
        video, metadata = inputs.file_of(number), f"videos/{inputs.id_of(number)}/metadata.json"
        files[video] = (root / video).read_bytes()
        # As on another machine, the recorded path leads nowhere.
        moved = json.loads((root / metadata).read_bytes()) | {"sources": [{"uri": f"/camera/{video}"}]}
        files[metadata] = json.dumps(moved).encode()
    for name, data in files.items():
        client.put_object(Bucket="scale", Key=f"dataset/{name}", Body=data)

    with tempfile.TemporaryDirectory() as folder:
        os.environ["VIDLABEL_DATA_CACHE"] = folder
        shutil.copy(config.with_suffix(".lock"), folder)
        copy = Path(folder, config.name)
        copy.write_text(config.read_text().replace("dataset: dataset", "dataset: s3://scale/dataset"))
        requests.clear()
        next(iter(vd.load_config(copy).loader()))
    return requests


def main(work: Path, videos: int) -> None:
    sizes = (videos // 10, videos)
    configs = [in_new_process(inputs.whole_dataset, work / f"whole_dataset-{size}", size) for size in sizes]
    print("| Videos | Requests | GET | HEAD | Listings |\n|--:|--:|--:|--:|--:|")
    for size, config in zip(sizes, configs, strict=True):
        count = in_new_process(requests_before_first_batch, config)
        print(f"| {size:,} | {count.total()} | {count['GET']} | {count['HEAD']} | {count['LIST']} |", flush=True)
