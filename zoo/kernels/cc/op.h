// Makes a function a TensorFlow op, through the C API, whose headers compile in a moment.
#pragma once

#include <initializer_list>

#include "matrix.h"
#include "tensorflow/c/kernels.h"
#include "tensorflow/c/kernels_experimental.h"
#include "tensorflow/c/ops.h"
#include "threads.h"

struct Refusal {
  TF_Code code;
  const char* message;
};

#define REQUIRE(condition)                                  \
  if (!(condition)) throw Refusal {                         \
      TF_INVALID_ARGUMENT, "a zoo kernel needs " #condition \
    }

template <typename T>
struct List {
  const T* data;
  long size;

  T operator[](long index) const { return data[index]; }
  const T* begin() const { return data; }
  const T* end() const { return data + size; }
};

// One run of an op. A tensor is seen as a matrix whose columns are its last axis.
class Call {
 public:
  explicit Call(TF_OpKernelContext* context) : context_(context) {}
  Call(const Call&) = delete;
  ~Call() {
    while (held_) TF_DeleteTensor(tensors_[--held_]);
    if (locks_) TF_ReleaseVariableInputLockHolder(locks_);
    TF_DeleteStatus(status_);
  }

  Matrix input(int index) { return as_matrix(fetch(index)); }

  int rank(int index) { return TF_NumDims(fetch(index)); }

  long dimension(int index, int axis) {
    TF_Tensor* tensor = fetch(index);
    REQUIRE(axis < TF_NumDims(tensor));
    return TF_Dim(tensor, axis);
  }

  template <typename T>
  List<T> list(int index) {
    TF_Tensor* tensor = fetch(index);
    return {static_cast<T*>(TF_TensorData(tensor)), TF_TensorElementCount(tensor)};
  }

  template <typename T = float>
  T scalar(int index) {
    const List<T> values = list<T>(index);
    REQUIRE(values.size == 1);
    return values[0];
  }

  Matrix output(int index, std::initializer_list<int64_t> shape) {
    return allocate(index, shape.begin(), shape.size(), -1);
  }

  // Has the shape of an input, and its memory if nothing else needs that. So call this before
  // `input`, and read each value before writing its place.
  Matrix output_over(int index, int input) {
    int64_t shape[8];
    TF_Tensor* tensor = fetch(input);
    const int rank = TF_NumDims(tensor);
    REQUIRE(rank <= 8);
    for (int axis = 0; axis < rank; ++axis) shape[axis] = TF_Dim(tensor, axis);
    TF_DeleteTensor(tensors_[--held_]);
    return allocate(index, shape, rank, input);
  }

  // Locks the first `count` inputs, which are variables. TensorFlow changes a table whose rows are
  // gathered in place, and copies it for whoever reads it whole; others it copies on writing.
  void lock_variables(int count, bool are_tables) {
    static constexpr int kInputs[] = {0, 1, 2};
    are_tables_ = are_tables;
    TF_MaybeLockVariableInputMutexesInOrder(context_, true, are_tables, kInputs, count, copy_tensor,
                                            &locks_, status_);
    check();
  }

  Matrix variable(int index) {
    TF_Tensor* tensor = nullptr;
    TF_GetInputTensorFromVariable(context_, index, true, false, are_tables_, copy_tensor, &tensor,
                                  status_);
    REQUIRE(TF_TensorType(hold(tensor)) == TF_FLOAT);
    return as_matrix(tensor);
  }

  void fail(TF_Code code, const char* message) {
    if (message) TF_SetStatus(status_, code, message);
    TF_OpKernelContext_Failure(context_, status_);
  }

 private:
  static Matrix as_matrix(TF_Tensor* tensor) {
    const int rank = TF_NumDims(tensor);
    long rows = 1;
    for (int axis = 0; axis + 1 < rank; ++axis) rows *= TF_Dim(tensor, axis);
    return {static_cast<float*>(TF_TensorData(tensor)), rows, rank ? TF_Dim(tensor, rank - 1) : 1};
  }

  static void copy_tensor(TF_OpKernelContext*, TF_Tensor* from, TF_Tensor* to) {
    std::memcpy(TF_TensorData(to), TF_TensorData(from), TF_TensorByteSize(from));
    TF_DeleteTensor(from);
    TF_DeleteTensor(to);
  }

  TF_Tensor* fetch(int index) {
    TF_Tensor* tensor = nullptr;
    TF_GetInput(context_, index, &tensor, status_);
    return hold(tensor);
  }

  Matrix allocate(int index, const int64_t* shape, int rank, int donor) {
    int taken;
    return as_matrix(hold(TF_ForwardInputOrAllocateOutput(context_, &donor, donor >= 0, index,
                                                          shape, rank, &taken, status_)));
  }

  TF_Tensor* hold(TF_Tensor* tensor) {
    check();
    REQUIRE(tensor && held_ < kMostTensors);
    return tensors_[held_++] = tensor;
  }

  void check() {
    if (TF_GetCode(status_) != TF_OK) throw Refusal{TF_GetCode(status_), nullptr};
  }

  static constexpr int kMostTensors = 24;
  TF_OpKernelContext* context_;
  TF_Status* status_ = TF_NewStatus();
  TF_VariableInputLockHolder* locks_ = nullptr;
  TF_Tensor* tensors_[kMostTensors];
  int held_ = 0;
  bool are_tables_ = false;
};

inline bool same_shape(const Matrix& a, const Matrix& b) {
  return a.rows == b.rows && a.columns == b.columns;
}

inline void run_guarded(void (*kernel)(Call&), TF_OpKernelContext* context) {
  DenormalsAsZero scope;
  Call call(context);
  try {
    kernel(call);
  } catch (const Refusal& refusal) {
    call.fail(refusal.code, refusal.message);
  } catch (const std::bad_alloc&) {
    call.fail(TF_RESOURCE_EXHAUSTED, "a zoo kernel ran out of memory");
  }
}

using Specs = std::initializer_list<const char*>;

inline bool register_op(const char* name, Specs inputs, Specs outputs,
                        void (*compute)(void*, TF_OpKernelContext*)) {
  TF_Status* status = TF_NewStatus();
  TF_OpDefinitionBuilder* op = TF_NewOpDefinitionBuilder(name);
  for (const char* spec : inputs) TF_OpDefinitionBuilderAddInput(op, spec);
  for (const char* spec : outputs) TF_OpDefinitionBuilderAddOutput(op, spec);
  // The Python side sets the shapes.
  TF_OpDefinitionBuilderSetShapeInferenceFunction(op, TF_ShapeInferenceContextSetUnknownShape);
  TF_RegisterOpDefinition(op, status);
  TF_RegisterKernelBuilder(name, TF_NewKernelBuilder(name, "CPU", nullptr, compute, nullptr),
                           status);
  TF_DeleteStatus(status);
  return true;
}

// The kernel knows its inputs and outputs by their places in these lists.
#define DEFINE_OP(name, ...)                                                                       \
  static void name(Call& call);                                                                    \
  static const bool name##IsRegistered =                                                           \
      register_op(#name, __VA_ARGS__, [](void*, TF_OpKernelContext* c) { run_guarded(name, c); }); \
  static void name(Call& call)
