#pragma once

#include "sporeling/devices/ascend/launch.h"

// The aclnn operators that the kernels use, with their parameters as of CANN 8.1.
namespace sporeling::ascend::aclnn {

/// The `cubeMathType` that multiplies float32 as float32.
inline constexpr int8_t kKeepDType = 0;

inline Operator<Out, In> inplace_copy("aclnnInplaceCopy");
inline Operator<Out, Number> inplace_fill_scalar("aclnnInplaceFillScalar");
inline Operator<In, DType, Out> cast("aclnnCast");
inline Operator<Number, Number, Number, Out> arange("aclnnArange");
inline Operator<Ins, int64_t, Out> cat("aclnnCat");
inline Operator<In, Ints, Out> flip("aclnnFlip");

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
inline Operator<In, int64_t, int64_t, bool, bool, Out, Out> topk("aclnnTopk");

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

inline Operator<Out, float, float, int64_t, int64_t> inplace_normal("aclnnInplaceNormal");
inline Operator<Out, double, double, uint64_t, uint64_t> inplace_uniform("aclnnInplaceUniform");
inline Operator<Out, Number, int64_t, int64_t> inplace_bernoulli("aclnnInplaceBernoulli");

}  // namespace sporeling::ascend::aclnn
