#pragma once

#include "sporeling/devices/ascend/launch.h"

// The aclnn operators that the kernels use, with their parameters as of CANN 8.1. Ask whether
// those at the end exist: only later releases are known to have them.
namespace sporeling::ascend::aclnn {

/// The `cubeMathType` that multiplies float32 as float32.
inline constexpr int8_t kKeepDType = 0;
/// The one that rounds its factors to HF32, which has about the precision of float16.
inline constexpr int8_t kAllowHf32 = 1;

inline Operator<Out, In> inplace_copy("aclnnInplaceCopy");
inline Operator<Out, Number> inplace_fill_scalar("aclnnInplaceFillScalar");
inline Operator<In, DType, Out> cast("aclnnCast");
inline Operator<Number, Number, Number, Out> arange("aclnnArange");
inline Operator<Ins, int64_t, Out> cat("aclnnCat");
inline Operator<In, Ints, Out> flip("aclnnFlip");
inline Operator<In, int64_t, Out> triu("aclnnTriu");

inline Operator<In, In, Number, Out> add("aclnnAdd");
inline Operator<In, In, Number, Out> sub("aclnnSub");
inline Operator<In, In, Out> mul("aclnnMul");
inline Operator<In, In, Out> div("aclnnDiv");
inline Operator<In, In, int, Out> div_mod("aclnnDivMod");
inline Operator<In, In, Out> pow("aclnnPowTensorTensor");
inline Operator<In, In, Out> maximum("aclnnMaximum");
inline Operator<In, In, Out> minimum("aclnnMinimum");
inline Operator<In, Out> neg("aclnnNeg");
inline Operator<In, Out> abs("aclnnAbs");
inline Operator<In, Out> exp("aclnnExp");
inline Operator<In, Out> log("aclnnLog");
inline Operator<In, Out> sqrt("aclnnSqrt");
inline Operator<In, Out> rsqrt("aclnnRsqrt");
inline Operator<In, Out> reciprocal("aclnnReciprocal");
inline Operator<In, Out> erf("aclnnErf");
inline Operator<In, Out> floor("aclnnFloor");
inline Operator<In, Out> sin("aclnnSin");
inline Operator<In, Out> cos("aclnnCos");

inline Operator<In, In, Out> equal("aclnnEqTensor");
inline Operator<In, In, Out> not_equal("aclnnNeTensor");
inline Operator<In, In, Out> less("aclnnLtTensor");
inline Operator<In, In, Out> less_equal("aclnnLeTensor");
inline Operator<In, In, Out> greater("aclnnGtTensor");
inline Operator<In, In, Out> greater_equal("aclnnGeTensor");
inline Operator<In, In, Out> logical_and("aclnnLogicalAnd");
inline Operator<In, In, Out> logical_or("aclnnLogicalOr");
inline Operator<In, Out> logical_not("aclnnLogicalNot");
inline Operator<In, In, In, Out> where("aclnnSWhere");

inline Operator<In, Out> relu("aclnnRelu");
inline Operator<In, Out> sigmoid("aclnnSigmoid");
inline Operator<In, In, Out> sigmoid_backward("aclnnSigmoidBackward");
inline Operator<In, Out> tanh("aclnnTanh");
inline Operator<In, In, Out> tanh_backward("aclnnTanhBackward");
inline Operator<In, Out> silu("aclnnSilu");
inline Operator<In, In, Out> silu_backward("aclnnSiluBackward");
inline Operator<In, int64_t, Out> gelu("aclnnGeluV2");
inline Operator<In, In, char*, Out> gelu_backward("aclnnGeluBackwardV2");
inline Operator<In, int64_t, Out> softmax("aclnnSoftmax");
inline Operator<In, int64_t, Out> log_softmax("aclnnLogSoftmax");
inline Operator<In, In, int64_t, Out> softmax_backward("aclnnSoftmaxBackward");
inline Operator<In, In, int64_t, Out> log_softmax_backward("aclnnLogSoftmaxBackward");

inline Operator<In, Ints, bool, DType, Out> reduce_sum("aclnnReduceSum");
inline Operator<In, Ints, bool, DType, Out> mean("aclnnMean");
inline Operator<In, Ints, bool, Out> amax("aclnnAmax");
inline Operator<In, Ints, bool, Out> amin("aclnnAmin");
inline Operator<In, int64_t, DType, Out> cumsum("aclnnCumsum");
inline Operator<In, bool, int64_t, bool, Out, Out> sort("aclnnSort");

inline Operator<In, int64_t, In, Out> index_select("aclnnIndexSelect");
inline Operator<In, int64_t, In, Out> gather("aclnnGather");
inline Operator<In, int64_t, In, In, Number, Out> index_add("aclnnIndexAdd");

inline Operator<In, In, Out, int8_t> mm("aclnnMm");
inline Operator<In, In, Out, int8_t> batch_matmul("aclnnBatchMatMul");
inline Operator<In, In, In, Number, Number, Out, int8_t> addmm("aclnnAddmm");
inline Operator<In, In, In, Ints, Ints, Ints, bool, Ints, int64_t, Out, int8_t> convolution(
    "aclnnConvolution");
inline Operator<In, In, In, Ints, Ints, Ints, Ints, bool, Ints, int, Flags, int8_t, Out, Out, Out>
    convolution_backward("aclnnConvolutionBackward");
inline Operator<In, Ints, Ints, Ints, bool, bool, int64_t, int8_t, Out> avg_pool("aclnnAvgPool2d");
inline Operator<In, In, Ints, Ints, Ints, bool, bool, int64_t, int8_t, Out> avg_pool_backward(
    "aclnnAvgPool2dBackward");

inline Operator<In, In, In, Out, Out, bool, double, double, Out, Out, Out> batch_norm(
    "aclnnBatchNorm");
inline Operator<In, Ints, In, In, double, Out, Out, Out> layer_norm("aclnnLayerNorm");
inline Operator<In, In, Ints, In, In, In, In, Flags, Out, Out, Out> layer_norm_backward(
    "aclnnLayerNormBackward");
inline Operator<In, In, double, Out, Out> rms_norm("aclnnRmsNorm");
inline Operator<In, In, In, In, Out, Out> rms_norm_backward("aclnnRmsNormGrad");

inline Operator<In, In, In, char*, int64_t, double, double, bool, Out, Out, Out, Out> cross_entropy(
    "aclnnCrossEntropyLoss");
inline Operator<In, In, In, In, In, In, char*, int64_t, double, double, Out> cross_entropy_backward(
    "aclnnCrossEntropyLossGrad");

inline Operator<In, In, In, In, In, In, In, NoInts, double, double, int64_t, int64_t, int64_t,
                char*, int64_t, int64_t, Out, Out, Out, Out>
    attention("aclnnFlashAttentionScore");
inline Operator<In, In, In, In, In, In, In, In, In, In, In, In, NoInts, double, double, int64_t,
                int64_t, int64_t, char*, int64_t, int64_t, Out, Out, Out, Out>
    attention_backward("aclnnFlashAttentionScoreGrad");

inline Operator<Out, float, float, int64_t, int64_t> inplace_normal("aclnnInplaceNormal");
inline Operator<Out, double, double, uint64_t, uint64_t> inplace_uniform("aclnnInplaceUniform");
inline Operator<Out, Number, int64_t, int64_t> inplace_bernoulli("aclnnInplaceBernoulli");

// After 8.1.
inline Operator<In, Out> tan("aclnnTan");
inline Operator<In, Out> asin("aclnnAsin");
inline Operator<In, Out> acos("aclnnAcos");
inline Operator<In, Out> atan("aclnnAtan");
inline Operator<In, Out> asinh("aclnnAsinh");
inline Operator<In, Out> acosh("aclnnAcosh");
inline Operator<In, Out> erfc("aclnnErfc");
inline Operator<In, Out> erfinv("aclnnErfinv");
inline Operator<In, In, Out> atan2("aclnnAtan2");
inline Operator<In, In, Out> bitwise_and("aclnnBitwiseAndTensor");
inline Operator<In, In, Out> shift_left("aclnnLeftShift");
inline Operator<In, In, Out> shift_right("aclnnRightShift");
inline Operator<In, In, In, int64_t, Out> rotary("aclnnRotaryPositionEmbedding");
inline Operator<In, Ins, Ins, In, In, Ints, int64_t, double, char*, int64_t, Out> attention_step(
    "aclnnIncreFlashAttention");
inline Operator<Out, Out, Out, In, In, In, In, In, In, In, In, In, bool, bool> adam_w(
    "aclnnApplyAdamW");

}  // namespace sporeling::ascend::aclnn
