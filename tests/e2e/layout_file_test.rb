# frozen_string_literal: true

require_relative "support/helper"

# --layout, whose rows are tried against the process like the table's own.
class LayoutFileTest < E2E::Test
  parallelize_me!

  TABLE = File.read("#{E2E::ROOT}/user/inspect/ruby/layouts.inc")
  ROWS = TABLE.scan(/^\{\{3, 1, \d+\}, RUBY_ON_X86_64.*?^\}\},\n/m)

  def test_a_given_row_is_validated_and_a_wrong_one_changes_nothing
    workload = start_workload("spin", 1, ruby: Rubies["debian-3.1"])
    right = ROWS.first.sub(/3, 1, \d+/, "3, 1, 2")
    ["\uFEFF#{right.gsub("\n", "\r\n")}", right.sub(/vm_main_thread=\d+/, "vm_main_thread=8")].each do |text|
      File.write(tmp("row"), text)

      assert_match(/Workload.wait/, pf2!("dump", "-p", workload.pid, "--layout", tmp("row")).stdout)
    end
  end

  test_each "a_row_from_dwarf_has_what_the_headers_gave", Rubies.named("static-3.3") do |ruby|
    run = execute!("#{E2E::ROOT}/scripts/dwarf-layout", ruby.path)
    from_headers = TABLE.scan(/^\{\{3, 3, \d+\}, RUBY_ON_X86_64.*?^\}\},\n/m).map { _1.scan(/\.\w+=\d+/).sort }
    File.write(tmp("row"), run.stdout)

    assert_empty run.stderr
    assert_includes from_headers, run.stdout.scan(/\.\w+=\d+/).sort
    assert_match(/Workload.wait/,
                 pf2!("dump", "-p", start_workload("spin", 1, ruby:).pid, "--layout", tmp("row")).stdout)
  end

  def test_a_bad_file_gets_its_line_and_its_cause
    { "" => /:1: expected a version/,
      ROWS.first.sub(".thread_vm", ".thread_mv") => /:[2-9]: expected the name of a field/,
      ROWS.first.sub("3, 1,", "4, 9,") => /needs a new pf2-bpf/,
      "{{3, 1, 9}, RUBY_ON_MUSL, {.nil=8}}" => /a whole row/ }.each do |text, message|
      File.write(tmp("row"), text)
      run = pf2("dump", "--layout", tmp("row"), "-p", 1)

      assert_equal 2, run.status
      assert_match message, run.stderr
    end
  end
end
