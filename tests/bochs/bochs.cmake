# AVX-512 in Bochs. Its Tiger Lake has VNNI, and for BF16 it runs the worker with models.

find_program(BOCHS bochs)
if(NOT BOCHS)
  wick_tests_lack(bochs avx512 "bochs and bochs-term")
  return()
endif()

# Built by hand, since no flag meant for programs may reach a ROM.
set(rom ${CMAKE_CURRENT_BINARY_DIR}/bochs.rom)
add_custom_command(OUTPUT ${rom}
  COMMAND ${CMAKE_C_COMPILER} -O2 -Wall -Wextra -I. -ffreestanding -nostdlib -static -fno-pic
    -mgeneral-regs-only -mno-red-zone -fno-stack-protector -fcf-protection=none
    -Wl,--build-id=none -T bochs/rom.ld bochs/start.S bochs/guest.c -o ${rom}
  DEPENDS bochs/guest.c bochs/mailbox.h bochs/rom.ld bochs/start.S
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMENT "Building the ROM for Bochs")

add_executable(wick_bochs bochs/run.c machine/child.c ${rom})
wick_test_settings(wick_bochs)

wick_add_worker(wick_planted_worker bochs/planted.c)
target_link_options(wick_planted_worker PRIVATE LINKER:--wrap=wick_find)

set(bochs -- $<TARGET_FILE:wick_bochs> ${BOCHS} ${rom})
set(in_bochs ${bochs} $<TARGET_FILE:wick_worker>)
set(emulating_avx512 ${in_bochs})
set(emulating_avx512_vnni ${in_bochs})
set(emulating_avx512_bf16 ${bochs} $<TARGET_FILE:wick_modelled_worker>)

# These run even where the CPU has AVX-512, so that the route cannot break unseen.
wick_add_kernel_test(bochs_cover avx512 --emulate --target avx512 ${brief} ${in_bochs})
wick_add_kernel_test(fallback_tigerlake avx512
  --emulate --best --target avx512_vnni --effort 10 --suite values --filter "add f32 *" ${in_bochs})
foreach(suite values layouts guards large)
  wick_add_kernel_test(bochs_${suite} slow
    --emulate --target avx512 --suite ${suite} --effort 5 ${in_bochs})
endforeach()

function(wick_add_planted_test name op suite complaint)
  wick_add_kernel_test(${name} avx512 --emulate --target avx512 --effort 10 --suite ${suite}
    --filter "${op} f32 *" ${bochs} $<TARGET_FILE:wick_planted_worker>)
  set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION "${complaint}")
endfunction()

wick_add_planted_test(bochs_catches_an_over_read neg guards
  "raised a page fault.*the worker: it died")
wick_add_planted_test(bochs_catches_a_wrong_result abs values "not the exact result.*FAILED")
