"""The hans-npu command. A package of its own, because importing hans_npu imports torch."""
