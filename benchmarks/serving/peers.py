"""What the service is compared with. Both use its Redis, event loop, parser and serialiser.

The plain build is what one would write first, written well: for each request, one Redis read and
one single-threaded ONNX run, which is the version's own encoder and then the whole catalogue in
float32. It is spared the service's repeat head, blend, filters and metrics.

The floor is a FastAPI route with the same Redis read and no model.
"""

import socket
import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import onnx
import orjson
import uvicorn
from fastapi import FastAPI, Response
from onnx import TensorProto, helper, numpy_helper
from redis.asyncio import Redis

from benchmarks.load.rig import HOST, Rig
from model_store import ModelStore
from model_store.arrays import Array
from model_store.tables import read_tables
from nextclick.runtime import ENCODE_GRAPH, Graph, Runtime, open_session
from tests.app.servers import RedisServer

ROUTE = "/sessions/{session_id}/recommendations"


def score_everything(encoder: Path, vectors: Array) -> onnx.ModelProto:
    """The encoder, then the top k of all items. As a transposed weight, the matrix is prepacked."""
    model = onnx.load(encoder)
    graph = model.graph
    graph.initializer.append(numpy_helper.from_array(vectors[1:].T.astype(np.float32), "catalogue"))
    graph.input.append(helper.make_tensor_value_info("k", TensorProto.INT64, [1]))
    graph.node.append(helper.make_node("MatMul", ["query", "catalogue"], ["all_scores"]))
    graph.node.append(helper.make_node("TopK", ["all_scores", "k"], ["top_scores", "top_items"]))
    del graph.output[:]
    graph.output.append(helper.make_tensor_value_info("top_scores", TensorProto.FLOAT, None))
    graph.output.append(helper.make_tensor_value_info("top_items", TensorProto.INT64, None))
    return model


def plain_app(store: Path, redis: Redis) -> FastAPI:
    version = ModelStore(store).open()
    tables, max_clicks = read_tables(version.path), version.manifest.max_clicks
    item_ids = list(tables.item_ids)
    index_of = {item_id: index for index, item_id in enumerate(item_ids)}
    model = score_everything(version.path / ENCODE_GRAPH, tables.vectors)
    graph = Graph(Runtime(tables, "cpu", 1), open_session(model.SerializeToString(), "cpu", 1))
    app = FastAPI()

    @app.get(ROUTE)
    async def recommend(session_id: str, k: int = 20) -> Response:
        stored = await redis.lrange(f"peer:{session_id}", -max_clicks, -1)
        clicks = [index_of[item_id] for item_id in stored if item_id in index_of]
        feeds = {
            "clicks": np.array([[0] * (2 - len(clicks)) + clicks], np.int32),
            "k": np.array([k]),
        }
        top = graph.run(feeds, download=True)
        ranked = zip(top["top_items"][0].tolist(), top["top_scores"][0].tolist(), strict=True)
        items = [{"item_id": item_ids[index + 1], "score": score} for index, score in ranked]
        reply = {"items": items, "source": "model", "model_version": version.name}
        return Response(orjson.dumps(reply), media_type="application/json")

    return app


def floor_app(redis: Redis) -> FastAPI:
    app = FastAPI()

    @app.get(ROUTE)
    async def read(session_id: str, k: int = 20) -> Response:
        stored = await redis.lrange(f"peer:{session_id}", -k, -1)
        return Response(orjson.dumps({"items": stored}), media_type="application/json")

    return app


def start(rig: Rig, store: Path, redis: RedisServer, sessions: list[list[str]]) -> list[int]:
    """Store the sessions as s0, s1 and so on; give the ports of the plain build and the floor."""
    with redis.client.pipeline(transaction=False) as pipeline:
        for number, clicks in enumerate(sessions):
            pipeline.rpush(f"peer:s{number}", *clicks)
        pipeline.execute()
    ports = []
    for name in ("plain", "floor"):
        with socket.create_server((HOST, 0)) as listener:
            ports.append(listener.getsockname()[1])
            arguments = [name, str(store), redis.url, str(listener.fileno())]
            command = [*rig.on_server_core, sys.executable, "-m", __name__, *arguments]
            process = rig.enter_context(subprocess.Popen(command, pass_fds=[listener.fileno()]))
        rig.callback(process.terminate)
        url = f"http://{HOST}:{ports[-1]}{ROUTE.format(session_id='s0')}"
        httpx.get(url, timeout=60, trust_env=False).raise_for_status()
    return ports


def serve(name: str, store: str, redis_url: str, descriptor: str) -> None:
    redis = Redis.from_url(redis_url, protocol=2, decode_responses=True)
    app = plain_app(Path(store), redis) if name == "plain" else floor_app(redis)
    quiet = {"access_log": False, "proxy_headers": False, "server_header": False}
    config = uvicorn.Config(app, log_level="warning", **quiet)
    uvicorn.Server(config).run([socket.socket(fileno=int(descriptor))])


if __name__ == "__main__":
    serve(*sys.argv[1:])
