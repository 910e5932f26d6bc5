#include "lenet.h"

using sporeling::Tensor;

Tensor LeNet::construct(const Tensor& images) const {
  Tensor x = pool(relu(conv1(images)));
  x = pool(relu(conv2(x)));
  x = relu(fc1(flatten(x, 1)));
  return fc3(relu(fc2(x)));
}
