//! SQLSTATE codes, under the condition names of PostgreSQL's manual.

macro_rules! states {
    ($($code:literal $name:ident,)*) => {
        /// The five-character class of an error or notice, by which clients decide what to do next.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum SqlState {
            $(#[doc = $code] $name,)*
        }

        impl SqlState {
            pub fn from_code(code: &str) -> Option<Self> {
                match code {
                    $($code => Some(Self::$name),)*
                    _ => None,
                }
            }

            pub fn code(self) -> &'static str {
                match self {
                    $(Self::$name => $code,)*
                }
            }
        }
    };
}

states! {
    "00000" SuccessfulCompletion,
    "01000" Warning,
    "01006" PrivilegeNotRevoked,
    "01007" PrivilegeNotGranted,
    "08006" ConnectionFailure,
    "08P01" ProtocolViolation,
    "0A000" FeatureNotSupported,
    "0LP01" InvalidGrantOperation,
    "21000" CardinalityViolation,
    "22000" DataException,
    "22001" StringDataRightTruncation,
    "22003" NumericValueOutOfRange,
    "22004" NullValueNotAllowed,
    "22007" InvalidDatetimeFormat,
    "22008" DatetimeFieldOverflow,
    "22009" InvalidTimeZoneDisplacementValue,
    "2200C" InvalidUseOfEscapeCharacter,
    "2200H" SequenceGeneratorLimitExceeded,
    "22011" SubstringError,
    "22012" DivisionByZero,
    "22013" InvalidPrecedingOrFollowingSize,
    "22014" InvalidArgumentForNtile,
    "22015" IntervalFieldOverflow,
    "22016" InvalidArgumentForNthValue,
    "2201B" InvalidRegularExpression,
    "2201E" InvalidArgumentForLogarithm,
    "2201F" InvalidArgumentForPowerFunction,
    "2201G" InvalidArgumentForWidthBucketFunction,
    "2201W" InvalidRowCountInLimitClause,
    "2201X" InvalidRowCountInResultOffsetClause,
    "22021" CharacterNotInRepertoire,
    "22023" InvalidParameterValue,
    "22025" InvalidEscapeSequence,
    "2202E" ArraySubscriptError,
    "2202H" InvalidTablesampleArgument,
    "22033" InvalidSqlJsonSubscript,
    "22036" NonNumericSqlJsonItem,
    "22038" SingletonSqlJsonItemRequired,
    "22039" SqlJsonArrayNotFound,
    "2203A" SqlJsonMemberNotFound,
    "2203B" SqlJsonNumberNotFound,
    "2203C" SqlJsonObjectNotFound,
    "22P02" InvalidTextRepresentation,
    "22P03" InvalidBinaryRepresentation,
    "22P04" BadCopyFileFormat,
    "22P05" UntranslatableCharacter,
    "23001" RestrictViolation,
    "23502" NotNullViolation,
    "23503" ForeignKeyViolation,
    "23505" UniqueViolation,
    "23514" CheckViolation,
    "24000" InvalidCursorState,
    "25000" InvalidTransactionState,
    "25001" ActiveSqlTransaction,
    "25006" ReadOnlySqlTransaction,
    "25P01" NoActiveSqlTransaction,
    "25P02" InFailedSqlTransaction,
    "25P03" IdleInTransactionSessionTimeout,
    "26000" InvalidSqlStatementName,
    "27000" TriggeredDataChangeViolation,
    "28000" InvalidAuthorizationSpecification,
    "28P01" InvalidPassword,
    "2BP01" DependentObjectsStillExist,
    "34000" InvalidCursorName,
    "3B001" InvalidSavepointSpecification,
    "3D000" InvalidCatalogName,
    "3F000" InvalidSchemaName,
    "40001" SerializationFailure,
    "40P01" DeadlockDetected,
    "42501" InsufficientPrivilege,
    "42601" SyntaxError,
    "42602" InvalidName,
    "42611" InvalidColumnDefinition,
    "42622" NameTooLong,
    "42701" DuplicateColumn,
    "42702" AmbiguousColumn,
    "42703" UndefinedColumn,
    "42704" UndefinedObject,
    "42710" DuplicateObject,
    "42712" DuplicateAlias,
    "42725" AmbiguousFunction,
    "42803" GroupingError,
    "42804" DatatypeMismatch,
    "42809" WrongObjectType,
    "42830" InvalidForeignKey,
    "42846" CannotCoerce,
    "42883" UndefinedFunction,
    "428C9" GeneratedAlways,
    "42939" ReservedName,
    "42P01" UndefinedTable,
    "42P02" UndefinedParameter,
    "42P03" DuplicateCursor,
    "42P04" DuplicateDatabase,
    "42P05" DuplicatePreparedStatement,
    "42P06" DuplicateSchema,
    "42P07" DuplicateTable,
    "42P08" AmbiguousParameter,
    "42P09" AmbiguousAlias,
    "42P10" InvalidColumnReference,
    "42P11" InvalidCursorDefinition,
    "42P16" InvalidTableDefinition,
    "42P17" InvalidObjectDefinition,
    "42P18" IndeterminateDatatype,
    "42P19" InvalidRecursion,
    "42P20" WindowingError,
    "44000" WithCheckOptionViolation,
    "53000" InsufficientResources,
    "53100" DiskFull,
    "53200" OutOfMemory,
    "53300" TooManyConnections,
    "54000" ProgramLimitExceeded,
    "54001" StatementTooComplex,
    "54011" TooManyColumns,
    "54023" TooManyArguments,
    "55000" ObjectNotInPrerequisiteState,
    "55006" ObjectInUse,
    "55P02" CantChangeRuntimeParam,
    "55P03" LockNotAvailable,
    "57014" QueryCanceled,
    "57P01" AdminShutdown,
    "57P03" CannotConnectNow,
    "57P05" IdleSessionTimeout,
    "58000" SystemError,
    "58030" IoError,
    "58P01" UndefinedFile,
    "72000" SnapshotTooOld,
    "F0000" ConfigFileError,
    "XX000" InternalError,
    "XX001" DataCorrupted,
    "XX002" IndexCorrupted,
}

impl std::fmt::Display for SqlState {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.code())
    }
}
