"""The calls that put retrieval to use: prediction and clustering."""

from likewise.v1 import reuse_pb2 as pb
from likewise_server.api.rpc.retrieval import read_query, read_retrieval, write_hit_columns
from likewise_server.api.values import read_json, write_columns, write_value
from likewise_server.service.queries.clustering import cluster
from likewise_server.service.queries.prediction import predict
from likewise_server.service.service import Service


class ReuseCalls:
    def __init__(self, service: Service) -> None:
        self._journal = service.journal

    def Predict(self, request: pb.PredictRequest) -> pb.PredictResponse:
        state = self._journal.state
        base = state.case_base(request.case_base)
        found = predict(base, read_query(request), read_retrieval(request), request.method)
        response = pb.PredictResponse(
            method=found.method,
            spread=found.spread,
            model_version=found.hits.model_version,
            revision=state.revision,
        )
        write_value(response.value, found.value)
        for value, share in found.shares:
            write_value(response.votes.add(share=share).value, value)
        write_hit_columns(response.hits, found.hits)
        return response

    def Cluster(self, request: pb.ClusterRequest) -> pb.ClusterResponse:
        state = self._journal.state
        base, where = state.case_base(request.case_base), read_json(request.where, "where")
        model = request.model if request.HasField("model") else None
        fields = cluster(base, request.count, request.profile, model, where)._asdict()
        medoids = fields.pop("medoids")
        response = pb.ClusterResponse(**fields, revision=state.revision)
        write_columns(response.medoids, medoids)
        return response
