#pragma once

#include "sporeling/functions.h"
#include "sporeling/nn/cell.h"
#include "sporeling/ops/activation.h"
#include "sporeling/ops/fused.h"
#include "sporeling/ops/softmax.h"

namespace sporeling::nn {

struct ReLU : CellOf<ReLU> {
  Tensor construct(const Tensor& x) const { return relu(x); }
};

struct Sigmoid : CellOf<Sigmoid> {
  Tensor construct(const Tensor& x) const { return sigmoid(x); }
};

struct Tanh : CellOf<Tanh> {
  Tensor construct(const Tensor& x) const { return tanh(x); }
};

class GELU : public CellOf<GELU> {
 public:
  explicit GELU(bool approximate = true) : approximate_(approximate) {}
  Tensor construct(const Tensor& x) const { return approximate_ ? gelu_tanh(x) : gelu(x); }

 private:
  bool approximate_;
};

class Softmax : public CellOf<Softmax> {
 public:
  explicit Softmax(int64_t axis = -1) : axis_(axis) {}
  Tensor construct(const Tensor& x) const { return softmax(x, axis_); }

 private:
  int64_t axis_;
};

class LogSoftmax : public CellOf<LogSoftmax> {
 public:
  explicit LogSoftmax(int64_t axis = -1) : axis_(axis) {}
  Tensor construct(const Tensor& x) const { return log_softmax(x, axis_); }

 private:
  int64_t axis_;
};

struct SiLU : CellOf<SiLU> {
  Tensor construct(const Tensor& x) const { return silu(x); }
};

struct ReLU6 : CellOf<ReLU6> {
  Tensor construct(const Tensor& x) const { return clamp(x, 0, 6); }
};

struct HSwish : CellOf<HSwish> {
  Tensor construct(const Tensor& x) const { return hard_swish(x); }
};

struct HSigmoid : CellOf<HSigmoid> {
  Tensor construct(const Tensor& x) const { return hard_sigmoid(x); }
};

class LeakyReLU : public CellOf<LeakyReLU> {
 public:
  explicit LeakyReLU(double alpha = 0.2) : alpha_(alpha) {}
  Tensor construct(const Tensor& x) const { return leaky_relu(x, alpha_); }

 private:
  double alpha_;
};

class ELU : public CellOf<ELU> {
 public:
  explicit ELU(double alpha = 1) : alpha_(alpha) {}
  Tensor construct(const Tensor& x) const { return elu(x, alpha_); }

 private:
  double alpha_;
};

class GLU : public CellOf<GLU> {
 public:
  explicit GLU(int64_t axis = -1) : axis_(axis) {}
  Tensor construct(const Tensor& x) const { return glu(x, axis_); }

 private:
  int64_t axis_;
};

}  // namespace sporeling::nn
