# wick inspect, run and quantize. A build without wick::files has commands that say so.
if(TARGET wick_files)
  target_sources(wick_command PRIVATE tensors/arguments.c tensors/checkpoint.c tensors/choice.c
    tensors/convert.c tensors/importance.c tensors/inspect.c tensors/metadata.c tensors/print.c
    tensors/quantize.c tensors/replace.c tensors/request.c tensors/roles.c tensors/run.c
    tensors/summary.c)
  target_link_libraries(wick_command PRIVATE wick::files)
else()
  target_sources(wick_command PRIVATE tensors/absent.c)
endif()
