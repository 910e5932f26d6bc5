"""MindSpore names that programs import and that Sporeling does not provide.

Each imports, can be subclassed or named as a type, and raises NotImplementedError when it is used.
"""

import functools
from typing import ClassVar, NoReturn

from sporeling._facade._paths import CALLABLE, OPERATOR, VALUE

_NO_GRAPH = "a stored graph cannot be edited or cut up; use `export` and `load`"
_NO_RECOVERY = "a failed job is restarted from its checkpoint; see BackupAndRestore"
_KEPT_MEMORY = "a tensor keeps its memory while it lives; drop the tensor, or call `delete_()`"
_GRAPH_RUNTIME = "it belongs to MindSpore's graph runtime"
_OLD_TRANSFORMER = "use the transformer layers of `nn`"
_OPTIMIZERS = {
    _NO_RECOVERY: "OptTFTWrapper",
    "gradients are reduced by their sum or mean only": (
        "AdaSumByDeltaWeightWrapCell AdaSumByGradWrapCell"
    ),
}
_CHECKPOINTS = {
    _NO_GRAPH: "export_split_mindir load_mindir save_mindir",
    "use `load_distributed_checkpoint` or `transform_checkpoints`": """
        get_ckpt_path_with_strategy load_segmented_checkpoints restore_group_info_list
        unified_safetensors
    """,
    "there are no pipeline stages": "merge_pipeline_strategys sync_pipeline_shared_parameters",
    "a split model starts from the values of rank 0 by itself": "parameter_broadcast",
    "there is no search for strategies": "set_op_strategy_config",
    "checkpoints are neither encrypted nor obfuscated": "load_obf_params_into_net obfuscate_ckpt",
}
_CALLBACKS = {
    _NO_RECOVERY: "OnRequestExit TrainFaultTolerance",
    "use Profiler and SummaryCollector": "FlopsUtilizationCollector SummaryLandscape",
}
_TRAINING = {**_CALLBACKS, **_CHECKPOINTS}
_RUNTIME = {
    "each device has one stream, which programs do not manage": """
        Event Stream StreamCtx StreamLimitCtx communication_stream current_stream default_stream
        get_device_limit get_stream_limit reset_stream_limit set_cur_stream set_device_limit
        set_stream_limit
    """,
    "the allocator has no pools to choose": "MemPool PluggableAllocator memory_replay use_mem_pool",
}
_COMMON = {
    _NO_GRAPH: "load_mindir save_mindir",
    "checkpoints are ordinary files": "mindio_preload set_mindio_server_info",
    "there are no 8-bit floats and no quantised dtypes": (
        "QuantDtype float8_e4m3fn float8_e5m2 hifloat8 qint4x2"
    ),
    "use `set_device` or `move_to`": "DeviceCtx",
    "use `assign_value`": "swap_tensors",
    "Profiler and the notebook tools observe ops": "flops_collection set_dump",
}
_VISION = {
    "read videos with PyAV or OpenCV": "DecodeVideo VideoDecoder read_video read_video_timestamps",
}
_RECORDS = {
    "read the data with its own source, and write it with `Dataset.save` or a FileWriter": (
        "Cifar10ToMR Cifar100ToMR CsvToMR ImageNetToMR MnistToMR TFRecordToMR"
    ),
    "MindRecord files are not encrypted": "set_dec_mode set_enc_key set_enc_mode",
}
_EVEN_EXCHANGES = "every rank's part has the same shape; `mint.distributed` allows others"

# module or class -> reason -> names
REFUSED: dict[str, dict[str, str]] = {
    "sporeling.nn.cell:Cell": {
        _GRAPH_RUNTIME: "get_func_graph_proto register_parameter_forward_hook",
    },
    "sporeling.common.parameter:Parameter": {
        "there are no pipeline stages": "add_pipeline_stage",
        "there are no parameter servers": "set_param_ps",
    },
    "sporeling.common.storage:UntypedStorage": {_KEPT_MEMORY: "resize_"},
    "sporeling._facade._private.runtime_core": {
        _GRAPH_RUNTIME: "init_exec_dataset",
    },
    "sporeling.common": _COMMON,
    "sporeling.communication.comm_func": {
        _EVEN_EXCHANGES: """
            all_to_all_single_with_output_shape all_to_all_v_c all_to_all_with_output_shape
        """,
    },
    "sporeling.context": {
        "there are no parameter servers": "set_ps_context get_ps_context reset_ps_context",
    },
    "sporeling.dataset": {
        "read such files in Python, through a GeneratorDataset": """
            AGNewsDataset AmazonReviewDataset CLUEDataset CMUArcticDataset Caltech101Dataset
            Caltech256Dataset CityscapesDataset CoNLL2000Dataset DBpediaDataset DIV2KDataset
            EMnistDataset EnWik9Dataset FlickrDataset Flowers102Dataset Food101Dataset GTZANDataset
            GraphData IMDBDataset IWSLT2016Dataset IWSLT2017Dataset KITTIDataset LFWDataset
            LJSpeechDataset LSUNDataset LibriTTSDataset Multi30kDataset OBSMindDataset
            OmniglotDataset PennTreebankDataset PhotoTourDataset Places365Dataset QMnistDataset
            RenderedSST2Dataset SBDataset SBUDataset SQuADDataset SST2Dataset STL10Dataset
            SUN397Dataset SVHNDataset SemeionDataset SogouNewsDataset SpeechCommandsDataset
            TedliumDataset UDPOSDataset USPSDataset WIDERFaceDataset WikiTextDataset
            YahooAnswersDataset YelpReviewDataset YesNoDataset
        """,
    },
    "sporeling.dataset.text": {
        "give `jieba.lcut` to a PythonTokenizer": "JiebaMode JiebaTokenizer",
        "clean the text with RegexReplace": "FilterWikipediaXML",
    },
    "sporeling.dataset.audio": {
        "use SciPy or a library for sound, in a function for `map`": """
            AllpassBiquad BandBiquad BandpassBiquad BandrejectBiquad BassBiquad Biquad Contrast
            DCShift DeemphBiquad DensityFunction DetectPitchFrequency Dither EqualizerBiquad Fade
            FadeShape Filtfilt Flanger Gain GainType GriffinLim HighpassBiquad Interpolation
            InverseMelScale InverseSpectrogram LFilter LowpassBiquad Modulation Overdrive
            PhaseVocoder Phaser PitchShift RiaaBiquad SlidingWindowCmn SpectralCentroid
            TrebleBiquad Vad Vol
        """,
    },
    "sporeling.dataset.vision": _VISION,
    "sporeling.dataset.vision.py_transforms": _VISION,
    "sporeling.dataset.vision.transforms": _VISION,
    "sporeling.mindrecord": _RECORDS,
    "sporeling.mint.distributed": {
        "`mpirun` connects the ranks": "TCPStore",
    },
    "sporeling.nn": {
        **_OPTIMIZERS,
        _GRAPH_RUNTIME: "GetNextSingleOp VirtualDatasetCellTriple",
        "there are no pipeline stages": """
            GradAccumulationCell MicroBatchInterleaved PipelineCell PipelineGradReducer
            shard_grad_scale
        """,
    },
    "sporeling.nn.optim": _OPTIMIZERS,
    "sporeling.ops": {
        "there is no Schur decomposition": "MatrixLogarithm",
        _GRAPH_RUNTIME: """
            CopyWithSlice DtypeToEnum GeSwitch GetNext J Merge Morph PyExecute Reusing SelectView
            SliceGetItem array_reduce augassign_add augassign_div augassign_floordiv augassign_mod
            augassign_mul augassign_sub broadcast_gradient_args dict_setitem distribute embed
            env_get environ_add environ_create environ_get environ_set geswitch
            hastype is_dynamic_sequence_element_unknown
            is_tensor_bool_cond iter_converter list_setitem merge
            ms_hasnext ms_next prim_arg_register recompute_block ref_to_embed switch_layer tail
            tensor_operator_registry
        """,
        "it is a fused kernel of one accelerator; write its steps with the ordinary ops": """
            BasicLSTMCell FusedAdaFactor FusedAdaFactorWithGlobalNorm GroupTopk all_gather_matmul
            lightning_indexer matmul_reduce_scatter moe_distribute_combine moe_distribute_dispatch
            moe_init_routing_v2 moe_token_permute moe_token_unpermute
            multi_scale_deformable_attn_function nsa_compress nsa_compress_attention
            nsa_select_attention ring_attention_update rotated_iou sparse_flash_attention
        """,
        "crop images with `dataset.vision` or `crop_and_resize`": (
            "ExtractGlimpse SampleDistortedBoundingBoxV2"
        ),
        "public models hardly use it; compose it from other ops": "MapCacheIdx RNNTLoss",
        "use `stop_gradient`, which returns a new tensor": "stop_gradient_",
        "save `asnumpy()` with NumPy": "DumpGradient TensorDump tensordump",
        "use `communication` and `communication.comm_func`": """
            P2POp TCPStore all_gather all_gather_into_tensor all_gather_into_tensor_uneven
            all_gather_object all_reduce all_to_all all_to_all_single all_to_all_v_c barrier
            batch_isend_irecv broadcast broadcast_object_list destroy_process_group
            gather_into_tensor gather_object get_backend get_global_rank get_group_rank
            get_process_group_ranks get_rank get_world_size init_process_group irecv is_available
            is_initialized isend new_group recv recv_object_list reduce reduce_scatter
            reduce_scatter_tensor reduce_scatter_tensor_uneven scatter_object_list scatter_tensor
            send send_object_list set_comm_ops_inplace
        """,
        "call `reshard`": "Reshard",
        "give `Custom` a Python function, or add a kernel in C++": """
            AiCPURegOp AkgAscendRegOp AkgGpuRegOp CpuRegOp CustomOpBuilder TBERegOp kernel ms_kernel
            op_info_register
        """,
        "there are no parameter servers": "Pull Push make_map_parameter",
        _EVEN_EXCHANGES: "AllGatherV AlltoAllV AlltoAllVC BatchISendIRecv ReduceScatterV",
        "it serves split models; `comm_func.send` and `recv` pass tensors between two ranks": """
            NeighborExchange NeighborExchangeV2 Receive Send
        """,
    },
    "sporeling.parallel": _CHECKPOINTS,
    "sporeling.parallel._transformer.layers": {
        "use nn.LayerNorm": "_LayerNorm",
        _OLD_TRANSFORMER: "_LayerInputCheck _Linear _check_input_dtype _check_past_none_input_none",
    },
    "sporeling.parallel._transformer.moe": {
        _OLD_TRANSFORMER: "MoE MoEConfig _check_moe_config default_moe_config",
    },
    "sporeling.parallel._transformer.op_parallel_config": {
        _OLD_TRANSFORMER: "MoEParallelConfig OpParallelConfig _check_config default_dpmp_config",
    },
    "sporeling.parallel._transformer.transformer": {
        _OLD_TRANSFORMER: """
            FeedForward MultiHeadAttention TransformerOpParallelConfig _get_lambda_func
            default_transformer_config
        """,
    },
    "sporeling.parallel._utils": {
        "models are never split among processes": "_to_full_shapes _to_full_tensor",
    },
    "sporeling.profiler": {
        "use Profiler, from inside the program": "DynamicProfilerMonitor EnvProfiler mstx",
    },
    "sporeling.rewrite": {_GRAPH_RUNTIME: "Node NodeType ScopedValue SymbolTree"},
    "sporeling.runtime": _RUNTIME,
    "sporeling.train": _TRAINING,
    "sporeling.train._utils": {_GRAPH_RUNTIME: "_exec_datagraph _get_types_and_shapes"},
    "sporeling.train.callback": {_GRAPH_RUNTIME: "_set_cur_net", **_CALLBACKS},
    "sporeling.train.serialization": _CHECKPOINTS,
    "sporeling": {
        **_COMMON,
        **_RECORDS,
        **_RUNTIME,
        **_TRAINING,
        _GRAPH_RUNTIME: "Node NodeType ScopedValue SymbolTree",
        "Profiler observes ops, from inside the program": "EnvProfiler MsDispatchMode",
        "there are no checks of a cluster's hardware": """
            comm_exec_order_check get_sdc_detect_result runtime_execution_order_check
            sdc_detect_start sdc_detect_stop stress_detect
        """,
        "there are no parameter servers": "set_ps_context get_ps_context reset_ps_context",
    },
}


class _Refusal(type):
    _message: str

    def __getattr__(cls, name: str) -> type:
        # So that a class method, such as `Vocab.from_list`, gives the reason too.
        if name.startswith("_"):
            raise AttributeError(name)
        return cls

    def _refuse(cls, *args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError(cls._message)

    __iter__ = __contains__ = __getitem__ = __index__ = __float__ = __add__ = __radd__ = _refuse


class _RefusedValue(_Refusal):
    """Stands for a constant, which must not pass for true either."""

    __bool__ = _Refusal._refuse


class _Unusable:
    _message: ClassVar[str]

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise NotImplementedError(self._message)


class _Uncallable(_Unusable):
    """Layers make and set up operators that they may never call, so only the call is refused."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        pass

    def _set_up(self, *args: object, **kwargs: object) -> "_Uncallable":
        return self

    add_prim_attr = shard = recompute = set_device = set_stage = set_prim_instance_name = _set_up
    __call__ = _Unusable.__init__


@functools.cache
def _refusal(name: str, reason: str, kind: str) -> type:
    members = {"_message": f"'{name}' is not provided: {reason}.", "__doc__": f"Refused: {reason}."}
    base = _Uncallable if kind == OPERATOR else _Unusable
    return (_RefusedValue if kind == VALUE else _Refusal)(name, (base,), members)


def refusal(owner: str, name: str) -> type | None:
    """Return what stands for `name` in a module, or in 'module:Class', if it is refused there."""
    kind = OPERATOR if owner == "sporeling.ops" and name[:1].isupper() else CALLABLE
    reasons = (reason for reason, names in REFUSED.get(owner, {}).items() if name in names.split())
    return next((_refusal(name, reason, kind) for reason in reasons), None)


def internal(name: str, kind: str) -> type:
    """Return what stands for a name that only `paths.txt` lists."""
    return _refusal(name, "it has no counterpart here", kind)
