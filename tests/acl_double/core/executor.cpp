// The checks that every operator shares in its two phases.
#include <algorithm>
#include <string_view>
#include <utility>

#include "core/machine.h"
#include "core/operator.h"

namespace acl_double {
namespace {

using Role = Operand::Role;

bool among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool takes_empty_tensors(const char* name) {
  return among(name, {"aclnnAdd", "aclnnAmax", "aclnnInplaceCopy", "aclnnReduceSum", "aclnnMean",
                      "aclnnIndexAdd", "aclnnFlashAttentionScoreGrad"});
}

bool takes_rank_zero(const char* name) {
  return !among(name, {"aclnnLog", "aclnnInplaceCopy", "aclnnLogSoftmax", "aclnnSigmoidBackward",
                       "aclnnSiluBackward"});
}

std::byte* locate(const View& view) {
  return view.size() == 0 ? nullptr : padded_device_bytes(view.address, view.storage_bytes);
}

Access elements_of(const Operand& operand) {
  const View& view = operand.view;
  const int64_t width = item_size(view.dtype);
  return {view.address + view.offset * width, view.address + view.extent() * width,
          operand.role != Role::kRead};
}

Access storage_of(const View& view) { return {view.address, view.address + view.storage_bytes}; }

Access padding_of(const View& view) {
  return {view.address + view.storage_bytes, view.address + padded_size(view.storage_bytes)};
}

void check_writable(const View& view, Role role) {
  require(role != Role::kWrite || view.contiguous(), Rule::kOutputs, kOperatorParamInvalid,
          "an output is strided");
  for (int64_t axis = 0; role == Role::kUpdate && axis < view.rank(); ++axis) {
    require(view.shape[axis] < 2 || view.strides[axis] > 0 || view.size() == 0, Rule::kOutputs,
            kOperatorParamInvalid, "a broadcast view cannot be updated in place");
  }
}

void check_overlaps(const std::vector<Operand>& operands) {
  for (const Operand& a : operands) {
    for (const Operand& b : operands) {
      if (&a == &b) continue;
      require(a.view.address == b.view.address || !padding_of(a.view).overlaps(storage_of(b.view)),
              Rule::kPadding, kOperatorParamInvalid,
              "an operand's padding overlaps another storage");
      require(a.role != Role::kWrite || !elements_of(a).overlaps(elements_of(b)), Rule::kOutputs,
              kOperatorParamInvalid, "an output overlaps another operand");
    }
  }
}

Task make_task(const Executor& executor, uintptr_t workspace, uint64_t size) {
  require(size == executor.workspace_size, Rule::kExecutor, kOperatorParamInvalid,
          "the workspace size is not the one that phase one returned");
  // No violation: this is how a caller with no memory for the workspace gets rid of the executor.
  require(size == 0 || workspace != 0, Rule::kNone, kOperatorNullPointer, "the workspace is NULL");
  require(size > 0 || workspace == 0, Rule::kExecutor, kOperatorParamInvalid,
          "a workspace of size 0 must be NULL");
  const Access scratch{workspace, workspace + size, true};
  Task task{executor.name, {scratch}, {}};
  std::vector<std::pair<std::byte*, size_t>> poisoned;
  if (size > 0) poisoned.emplace_back(padded_device_bytes(workspace, size), size);
  for (const Operand& operand : executor.operands) {
    std::byte* storage = locate(operand.view);
    require(!scratch.overlaps(storage_of(operand.view)), Rule::kExecutor, kOperatorParamInvalid,
            "the workspace overlaps an operand");
    const Access access = task.accesses.emplace_back(elements_of(operand));
    if (operand.role == Role::kWrite) {
      poisoned.emplace_back(storage + (access.begin - operand.view.address),
                            access.end - access.begin);
    }
  }
  Trigger& fault = machine().settings.fault;
  const int injected = fault.fires(executor.name) ? fault.code : kSuccess;
  task.run = [poisoned, injected, kernel = executor.kernel] {
    for (const auto& [bytes, length] : poisoned) std::fill_n(bytes, length, kPoison);
    require(injected == kSuccess, Rule::kNone, injected, "injected device fault");
    kernel();
  };
  return task;
}

}  // namespace

Gradients::Gradients(Bools mask, const View& input_out, const View& weight_out,
                     const View& bias_out) {
  expect(mask.values.size() == 3, "outputMask must have 3 entries");
  const auto wanted = [&](size_t entry, const View& view) {
    if (mask.values[entry] == 0) return View{};
    require(view.present, Rule::kArguments, kOperatorNullPointer, "a wanted output is NULL");
    return view;
  };
  input = wanted(0, input_out);
  weight = wanted(1, weight_out);
  bias = wanted(2, bias_out);
}

const Descriptor& bind(Executor& executor, Handle handle, Descriptor::Kind kind) {
  const Descriptor& descriptor = find_descriptor(handle, kind);
  executor.descriptors.push_back(handle);
  return descriptor;
}

View bind_tensor(Executor& executor, Handle handle, Role role, bool optional) {
  if (optional && handle == nullptr) return {};
  View view = bind(executor, handle, Descriptor::Kind::kTensor).view;
  view.storage = locate(view);
  expect_dtype(view, kAll);
  expect(view.format == Format::kNd || view.format == format_of_rank(view.rank()),
         "the format must be ND, NCL, NCHW or NCDHW");
  expect(view.size() > 0 || takes_empty_tensors(executor.name), "empty tensors are not supported");
  expect(view.rank() > 0 || takes_rank_zero(executor.name), "the rank must be 1 to 8");
  check_writable(view, role);
  if (view.size() > 0) executor.operands.push_back({view, role});
  return view;
}

std::vector<View> bind_tensors(Executor& executor, Handle handle) {
  std::vector<View> views;
  for (const Handle member : bind(executor, handle, Descriptor::Kind::kTensorList).members) {
    views.push_back(bind_tensor(executor, member, Role::kRead, false));
  }
  return views;
}

int plan(const char* name, uint64_t* workspace_size, Handle* handle,
         FunctionRef<Kernel(Executor&)> planner) {
  const std::string function = std::string(name) + "GetWorkspaceSize";
  return call(function.c_str(), Needs::kContext, [&] {
    require(workspace_size != nullptr && handle != nullptr, Rule::kArguments, kOperatorNullPointer,
            "a result pointer is NULL");
    Executor executor;
    executor.name = name;
    executor.kernel = planner(executor);
    check_overlaps(executor.operands);
    // Every operator asks for a workspace on its odd calls and for none on its even calls.
    const int64_t calls = counter(function.c_str());
    executor.workspace_size = calls % 2 == 0 ? 0 : 1000 + (calls % 7 * 300);
    *workspace_size = executor.workspace_size;
    *handle = new_handle();
    for (const Handle used : executor.descriptors) ++machine().descriptors.at(used).executors;
    machine().executors[*handle] = std::move(executor);
  });
}

Executor& find_executor(Handle handle) {
  require(handle != nullptr, Rule::kExecutor, kOperatorNullPointer, "the executor is NULL");
  const auto found = machine().executors.find(handle);
  require(found != machine().executors.end(), Rule::kExecutor, kOperatorParamInvalid,
          "the executor has already run or never existed");
  return found->second;
}

void release_executor(Handle handle) {
  for (const Handle used : find_executor(handle).descriptors) {
    --machine().descriptors.at(used).executors;
  }
  machine().executors.erase(handle);
}

int launch(const char* name, void* workspace, uint64_t size, Handle executor, Handle stream) {
  return guarded(name, [&] {
    // Taken first, since phase two frees the executor also when it fails.
    const Executor taken = find_executor(executor);
    release_executor(executor);
    admit(name, Needs::kContext);
    require(std::string_view(name) == taken.name, Rule::kExecutor, kOperatorParamInvalid,
            "the executor belongs to another operator");
    Stream& target = find_stream(stream);
    enqueue(target, make_task(taken, reinterpret_cast<uintptr_t>(workspace), size));
    ++counter("launches");
  });
}

}  // namespace acl_double
