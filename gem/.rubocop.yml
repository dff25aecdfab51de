inherit_from: ../.rubocop.yml

AllCops:
  TargetRubyVersion: 2.7

Naming/FileName:
  Exclude:
    - lib/pf2-bpf.rb
