from irval.print.printer import to_text

from .shaders import kernel, words


def test_get_buffer_size_is_get_ssbo_size():
    assert words(kernel("32 %99 = @get_buffer_size (%1)")) == [32] * 8


def test_old_names_of_system_values():
    program = kernel(
        """
        32x3 %3 = @load_work_group_id
        32x3 %4 = @load_num_work_groups
        32x3 %5 = @load_local_group_size
        32 %6 = imul %4.x, %5.x
        32 %99 = iadd %3.x, %6
        """,
        size=4,
    )
    assert words(program, groups=2) == [8] * 4 + [9] * 4


def test_running_leaves_an_old_shader_as_it_was():
    program = kernel("@memory_barrier\n@control_barrier\n32 %99 = @get_buffer_size (%1)")
    text = to_text(program)
    words(program)
    assert to_text(program) == text
    assert "get_buffer_size" in text
