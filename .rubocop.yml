AllCops:
  TargetRubyVersion: 3.1
  NewCops: enable
  SuggestExtensions: false
  Exclude:
    - build/**/*
    - "**/node_modules/**/*"

Layout/LineLength:
  Max: 120

Style/StringLiterals:
  EnforcedStyle: double_quotes

Style/Documentation:
  Exclude:
    - tests/**/*

Style/FormatStringToken:
  Enabled: false

# Code that also runs on Ruby 2.7 can use neither `{ key: }` nor `&` alone.
Style/HashSyntax:
  EnforcedShorthandSyntax: either

Naming/BlockForwarding:
  Enabled: false

Naming/VariableNumber:
  Enabled: false

Metrics/AbcSize:
  Max: 35

Metrics/BlockLength:
  Max: 40

Metrics/ClassLength:
  Max: 300

Metrics/ModuleLength:
  Max: 300

Metrics/MethodLength:
  Max: 30

Metrics/CyclomaticComplexity:
  Max: 10

Metrics/PerceivedComplexity:
  Max: 10

Metrics/ParameterLists:
  CountKeywordArgs: false
