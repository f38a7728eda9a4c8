// Blocks of the lasting heap as buffers. Not a pybind11 class, whose every instance calls malloc.
#include <array>

#include "op_cpu/lasting_heap.h"
#include "op_host/bindings/bindings.h"

namespace hans_npu::lasting {
namespace {

struct Block {
  PyObject base;
  Bytes bytes;
};

// The GIL guards it. It is never destroyed, since blocks may outlive the module.
cpu::LastingHeap& Heap() {
  static auto* heap = new cpu::LastingHeap;
  return *heap;
}

Bytes& BytesOf(PyObject* block) { return reinterpret_cast<Block*>(block)->bytes; }

void Destroy(PyObject* block) {
  if (BytesOf(block).data != nullptr) Heap().Free(BytesOf(block));
  PyTypeObject* type = Py_TYPE(block);
  type->tp_free(block);
  Py_DECREF(type);
}

Py_ssize_t Length(PyObject* block) { return static_cast<Py_ssize_t>(BytesOf(block).size); }

int GetBuffer(PyObject* block, Py_buffer* view, int flags) {
  return PyBuffer_FillInfo(view, block, BytesOf(block).data, Length(block), 0, flags);
}

py::object Owned(PyObject* result) {
  if (result == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

}  // namespace

HANS_NPU_BINDINGS(Lasting) {
  std::array<PyType_Slot, 4> members = {{{Py_tp_dealloc, reinterpret_cast<void*>(&Destroy)},
                                         {Py_sq_length, reinterpret_cast<void*>(&Length)},
                                         {Py_bf_getbuffer, reinterpret_cast<void*>(&GetBuffer)},
                                         {0, nullptr}}};
  PyType_Spec spec = {"hans_npu._core.LastingBlock", sizeof(Block), 0,
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, members.data()};
  const py::object type = Owned(PyType_FromSpec(&spec));
  module.attr("LastingBlock") = type;
  module.def("lasting_block", [kind = reinterpret_cast<PyTypeObject*>(type.ptr())](uint64_t size) {
    if (size > PY_SSIZE_T_MAX) throw std::bad_alloc();
    py::object block = Owned(PyType_GenericAlloc(kind, 0));
    BytesOf(block.ptr()) = Heap().Allocate(size);
    return block;
  });
}

}  // namespace hans_npu::lasting
