//! The registry of diagnostic codes. Scripts depend on a code's name, so it never changes.

use std::fmt;

use serde::{Serialize, Serializer};

/// Declares each code once. It does not compile until the code has its entry, `codes/NAME.md`.
macro_rules! codes {
    ($($area:ident { $($code:ident = $name:literal,)* })*) => {
        /// The part of the reference that lists a code.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Area {
            $($area,)*
        }

        /// What kind of problem a diagnostic reports.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Code {
            $($($code,)*)*
        }

        impl Code {
            /// In the order of the reference.
            pub const ALL: &[Self] = &[$($(Self::$code,)*)*];

            pub fn name(self) -> &'static str {
                match self {
                    $($(Self::$code => $name,)*)*
                }
            }

            pub fn area(self) -> Area {
                match self {
                    $($(Self::$code => Area::$area,)*)*
                }
            }

            /// In Markdown: what the code means, an example, its cause and its cure.
            pub fn entry(self) -> &'static str {
                match self {
                    $($(Self::$code => include_str!(concat!("codes/", $name, ".md")),)*)*
                }
            }
        }
    };
}

impl Code {
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|code| code.name() == name)
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

codes! {
    Usage {
        HelmVariable = "helm-variable",
        OldServer = "old-server",
        UnusedFlag = "unused-flag",
        Usage = "usage",
    }
    Files {
        DuplicateKey = "duplicate-key",
        Encoding = "encoding",
        Io = "io",
        Limit = "limit",
        NeedsKustomize = "needs-kustomize",
        NoCrds = "no-crds",
        NoObjects = "no-objects",
        NotAnObject = "not-an-object",
        PastedText = "pasted-text",
        RulesFile = "rules-file",
        UnknownTag = "unknown-tag",
        YamlSyntax = "yaml-syntax",
    }
    Values {
        BareKey = "bare-key",
        ChangedNumber = "changed-number",
        InactiveValue = "inactive-value",
        IneffectiveNull = "ineffective-null",
        InvalidValue = "invalid-value",
        LostValue = "lost-value",
        MiscasedValue = "miscased-value",
        MissingValue = "missing-value",
        SetNotJson = "set-not-json",
        SetSyntax = "set-syntax",
        Sops = "sops",
        TextForBoolean = "text-for-boolean",
        UnknownValue = "unknown-value",
        UnusedValue = "unused-value",
        ValuesSchema = "values-schema",
        ValuesSyntax = "values-syntax",
    }
    Packages {
        DependencyCycle = "dependency-cycle",
        DeprecatedChart = "deprecated-chart",
        DigestMismatch = "digest-mismatch",
        Download = "download",
        Git = "git",
        InvalidArchive = "invalid-archive",
        InvalidChart = "invalid-chart",
        InvalidReference = "invalid-reference",
        KubeVersion = "kube-version",
        Login = "login",
        MissingDependency = "missing-dependency",
        PackageNotFound = "package-not-found",
        PackageYaml = "package-yaml",
        SecretFile = "secret-file",
        StaleLock = "stale-lock",
        UnreachableSource = "unreachable-source",
        UnsafePath = "unsafe-path",
        Upload = "upload",
        UnverifiedDownload = "unverified-download",
    }
    Projects {
        DependsOn = "depends-on",
        LockFile = "lock-file",
        LockOutdated = "lock-outdated",
        NeedsExec = "needs-exec",
        NotInRepository = "not-in-repository",
        NotLent = "not-lent",
        NotRead = "not-read",
        ProgramFailed = "program-failed",
        ProjectFile = "project-file",
        UnknownEnvironment = "unknown-environment",
        UnknownLabel = "unknown-label",
        UnknownSource = "unknown-source",
        UnsetVariable = "unset-variable",
        UnusedVariable = "unused-variable",
    }
    Templates {
        AssertionFailed = "assertion-failed",
        ChartRefused = "chart-refused",
        Emptied = "emptied",
        GeneratedSecret = "generated-secret",
        HelmHabit = "helm-habit",
        InvalidPatch = "invalid-patch",
        InvalidSuite = "invalid-suite",
        NoSuchTemplate = "no-such-template",
        NoSuites = "no-suites",
        NoneInSelector = "none-in-selector",
        NoneInText = "none-in-text",
        NotText = "not-text",
        PackageWarning = "package-warning",
        PatchFailed = "patch-failed",
        PostRenderer = "post-renderer",
        RealApiVersions = "real-api-versions",
        RefusedByPackage = "refused-by-package",
        RequiredValue = "required-value",
        StrayTemplate = "stray-template",
        Template = "template",
        TemplateError = "template-error",
        TemplateSyntax = "template-syntax",
        UndeclaredValue = "undeclared-value",
        UndefinedName = "undefined-name",
        UnknownFilter = "unknown-filter",
        UnknownHook = "unknown-hook",
        UnmatchedPatch = "unmatched-patch",
        UnstableOutput = "unstable-output",
    }
    Checks {
        AdmissionPolicy = "admission-policy",
        Alternatives = "alternatives",
        ApplyRefuses = "apply-refuses",
        Bounds = "bounds",
        ConflictingFields = "conflicting-fields",
        DeprecatedApi = "deprecated-api",
        DuplicateItem = "duplicate-item",
        DuplicateObject = "duplicate-object",
        Enum = "enum",
        Format = "format",
        InvalidMetadata = "invalid-metadata",
        InvalidName = "invalid-name",
        Misprinted = "misprinted",
        MissingUnit = "missing-unit",
        NeverRuns = "never-runs",
        NoSchema = "no-schema",
        NotStored = "not-stored",
        NullField = "null-field",
        PackageRule = "package-rule",
        Pattern = "pattern",
        PodSecurity = "pod-security",
        RemovedApi = "removed-api",
        Required = "required",
        Rule = "rule",
        RuleCost = "rule-cost",
        RuleError = "rule-error",
        Scale = "scale",
        SelectorMismatch = "selector-mismatch",
        Type = "type",
        UnknownField = "unknown-field",
        UnknownKind = "unknown-kind",
        UnknownReference = "unknown-reference",
        UnservedVersion = "unserved-version",
    }
    Crds {
        BecomesInvalid = "becomes-invalid",
        CelCost = "cel-cost",
        CelSyntax = "cel-syntax",
        CelType = "cel-type",
        CrdChanged = "crd-changed",
        CrdConversionRemoved = "crd-conversion-removed",
        CrdDefaultChanged = "crd-default-changed",
        CrdDowngrade = "crd-downgrade",
        CrdIdentity = "crd-identity",
        CrdKept = "crd-kept",
        CrdManaged = "crd-managed",
        CrdNames = "crd-names",
        CrdRemoved = "crd-removed",
        CrdTerminating = "crd-terminating",
        CrdTightened = "crd-tightened",
        CrdVersionRemoved = "crd-version-removed",
        DataLoss = "data-loss",
        InvalidCrd = "invalid-crd",
        InvalidRule = "invalid-rule",
        LeftoverDefault = "leftover-default",
        NeedsNewerServer = "needs-newer-server",
        ObjectsUnlistable = "objects-unlistable",
        UnknownFormat = "unknown-format",
        WebhookConversion = "webhook-conversion",
    }
    Cluster {
        Forbidden = "forbidden",
        Kubeconfig = "kubeconfig",
        ServerRefused = "server-refused",
        ServerWarning = "server-warning",
        Timeout = "timeout",
        Unauthorized = "unauthorized",
        Unreachable = "unreachable",
        WebhookDown = "webhook-down",
    }
    Apply {
        ClaimsDeleted = "claims-deleted",
        Conflict = "conflict",
        EmptyRelease = "empty-release",
        HookDependency = "hook-dependency",
        HookNameTaken = "hook-name-taken",
        Immutable = "immutable",
        Interrupted = "interrupted",
        InvalidWave = "invalid-wave",
        MissingNamespace = "missing-namespace",
        MisspeltKeep = "misspelt-keep",
        NeedsAdopt = "needs-adopt",
        NotPruned = "not-pruned",
        NotReady = "not-ready",
        StillInHelm = "still-in-helm",
        Terminating = "terminating",
        UnusedConsent = "unused-consent",
    }
    Releases {
        InvalidNamespace = "invalid-namespace",
        InvalidReleaseName = "invalid-release-name",
        LockLost = "lock-lost",
        Locked = "locked",
        NotRecorded = "not-recorded",
        NotUndone = "not-undone",
        PlanFile = "plan-file",
        PlanKey = "plan-key",
        PlanOutdated = "plan-outdated",
        RecordDamaged = "record-damaged",
        RecordTooNew = "record-too-new",
        ReleaseCycle = "release-cycle",
        TestFailed = "test-failed",
        UnfinishedRevision = "unfinished-revision",
        UnknownRelease = "unknown-release",
        UnknownRevision = "unknown-revision",
        UnlistedRelease = "unlisted-release",
        ValuesDropped = "values-dropped",
    }
    GitOps {
        EmptyRender = "empty-render",
        HookLeftOut = "hook-left-out",
        OutputDirectory = "output-directory",
        PlainSecret = "plain-secret",
        PluginParameter = "plugin-parameter",
    }
}
