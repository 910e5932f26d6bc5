"""MindSpore names that programs import and that Sporeling does not provide.

Each imports, can be subclassed or named as a type, and raises NotImplementedError when called.
"""

import functools
from collections.abc import Callable
from typing import Any

_NO_GRAPH = "Sporeling runs eagerly and has no graph to store; save a checkpoint instead"
_DENSE_ONLY = "tensors are dense; use `scatter_nd`, `gather` and the segment operators"
_OPTIMIZERS = {
    "use a first-order optimizer, or write the step as examples/ does": "thor",
    "gradients are reduced by their sum or mean only": (
        "AdaSumByDeltaWeightWrapCell AdaSumByGradWrapCell"
    ),
}
_CHECKPOINTS = {
    _NO_GRAPH: "export load",
    "parameters are never cut into slices": """
        Layout build_searched_strategy convert_checkpoint_by_rank convert_checkpoints
        load_distributed_checkpoint load_segmented_checkpoints merge_pipeline_strategys
        merge_sliced_parameter parameter_broadcast rank_list_for_convert rank_list_for_transform
        reshard restore_group_info_list set_op_strategy_config shard sync_pipeline_shared_parameters
        transform_checkpoint_by_rank transform_checkpoints unified_safetensors
    """,
}
_EVEN_EXCHANGES = "exchanges are blocking, and every rank's part has the same shape"

# module -> reason -> names
REFUSED: dict[str, dict[str, str]] = {
    "sporeling._internals": {
        "it belongs to MindSpore's graph runtime": "MSContext init_exec_dataset ms_ctx_param",
    },
    "sporeling.communication.comm_func": {
        _EVEN_EXCHANGES: """
            P2POp all_to_all_single_with_output_shape all_to_all_v_c all_to_all_with_output_shape
            batch_isend_irecv irecv isend
        """,
    },
    "sporeling.context": {
        "there are no parameter servers": "set_ps_context get_ps_context reset_ps_context",
    },
    "sporeling.dataset": {
        "read such files in Python, through a GeneratorDataset": """
            CLUEDataset CSVDataset CelebADataset CocoDataset GraphData ManifestDataset MindDataset
            Schema TFRecordDataset TextFileDataset VOCDataset
        """,
        "there is no cache server": "DatasetCache",
    },
    "sporeling.dataset.text": {
        "tokenize in Python, inside a GeneratorDataset or `map`": """
            BasicTokenizer BertTokenizer JiebaTokenizer Lookup PythonTokenizer
            SentencePieceTokenizer SentencePieceVocab TruncateSequencePair Vocab WhitespaceTokenizer
            WordpieceTokenizer
        """,
    },
    "sporeling.mindrecord": {
        "keep the data in its own files, and read it through a GeneratorDataset": """
            Cifar10ToMR Cifar100ToMR CsvToMR FileReader FileWriter ImageNetToMR MindPage MnistToMR
            TFRecordToMR
        """,
    },
    "sporeling.nn": {
        **_OPTIMIZERS,
        _NO_GRAPH: "GraphCell",
        "there are no pipeline stages": """
            GradAccumulationCell MicroBatchInterleaved PipelineCell PipelineGradReducer
            shard_grad_scale
        """,
        "they serve `thor`; use the ordinary layers": """
            Conv2dThor DenseThor EmbeddingLookupThor EmbeddingThor
        """,
        "there are no sparse tensors": "SparseTensorDenseMatmul SparseToDense",
    },
    "sporeling.nn.probability": {
        "draw with the random ops, and write densities as formulas": """
            Bernoulli Beta Bijector Categorical Cauchy Distribution Exp Exponential Gamma Geometric
            Gumbel GumbelCDF HalfNormal Invert Laplace LogNormal Logistic Normal Poisson
            PowerTransform ScalarAffine Softplus StudentT TransformedDistribution Uniform
        """,
    },
    "sporeling.nn.optim": _OPTIMIZERS,
    "sporeling.numpy.fft": {
        "there are no complex tensors": """
            fft fft2 fftfreq fftn fftshift hfft hfft2 hfftn ifft ifft2 ifftn ifftshift ihfft ihfft2
            ihfftn irfft irfft2 irfftn rfft rfft2 rfftfreq rfftn
        """,
    },
    "sporeling.ops": {
        "there are no complex tensors": (
            "Angle Complex ComplexAbs Eig FFTWithSize MatrixLogarithm Polar angle eig eigvals polar"
        ),
        "there is no incomplete beta function": "Betainc",
        _DENSE_ONLY: """
            Coalesce SparseSlice coalesce coo2csr
            csr2coo csr_mm csr_mv csr_to_coo csr_to_dense dense_to_sparse_coo dense_to_sparse_csr
            make_coo_tensor make_csr_tensor make_row_tensor make_sparse_tensor
        """,
        "write the operator as a Cell with a `bprop`, or add a kernel in C++": """
            AiCPURegOp AkgAscendRegOp AkgGpuRegOp CpuRegOp Custom CustomOpBuilder CustomRegOp
            DataType TBERegOp custom_info_register kernel ms_kernel op_info_register
        """,
        "there are no parameter servers": "Pull Push",
        _EVEN_EXCHANGES: "AllGatherV AlltoAllV AlltoAllVC BatchISendIRecv ReduceScatterV",
        "it serves split models; `comm_func.send` and `recv` pass tensors between two ranks": """
            NeighborExchange NeighborExchangeV2 Receive Send
        """,
    },
    "sporeling.parallel": _CHECKPOINTS,
    "sporeling.parallel._utils": {
        "models are never split among processes": "_to_full_shapes _to_full_tensor",
    },
    "sporeling.profiler": {
        "use Profiler, from inside the program": "DynamicProfilerMonitor EnvProfiler mstx",
    },
    "sporeling.train": _CHECKPOINTS,
    "sporeling.train.serialization": _CHECKPOINTS,
    "sporeling.runtime": {
        "each device has one stream, which programs do not manage": "Event Stream StreamCtx",
    },
    "sporeling": {
        "there are no parameter servers": "set_ps_context get_ps_context reset_ps_context",
        _DENSE_ONLY: "COOTensor CSRTensor RowTensor SparseTensor",
        **_CHECKPOINTS,
    },
}


@functools.cache
def _refusal(name: str, reason: str) -> type:
    def refuse(self: object, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(f"'{name}' is not provided: {reason}.")

    return type(name, (), {"__init__": refuse, "__doc__": f"Not provided: {reason}."})


def refused_names(module: str) -> Callable[[str], Any]:
    """Return the module-level `__getattr__` that serves the refused names of `module`."""

    def lookup(name: str) -> Any:
        for reason, names in REFUSED.get(module, {}).items():
            if name in names.split():
                return _refusal(name, reason)
        raise AttributeError(f"module '{module}' has no attribute '{name}'")

    return lookup
