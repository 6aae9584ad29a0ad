//! The messages of `spark.connect` that are used, with only the fields that are.
//!
//! On the wire a `oneof` is just fields of which one is set, so that is how they are declared.

use std::collections::BTreeMap;

use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ExecutePlanRequest {
    #[prost(string, tag = "1")]
    pub session_id: String,
    #[prost(message, optional, tag = "2")]
    pub user_context: Option<UserContext>,
    #[prost(message, optional, tag = "3")]
    pub plan: Option<Plan>,
    #[prost(string, tag = "4")]
    pub client_type: String,
    #[prost(string, optional, tag = "8")]
    pub client_observed_server_side_session_id: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ExecutePlanResponse {
    #[prost(message, optional, tag = "2")]
    pub arrow_batch: Option<ArrowBatch>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ArrowBatch {
    #[prost(bytes, tag = "2")]
    pub data: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ConfigRequest {
    #[prost(string, tag = "1")]
    pub session_id: String,
    #[prost(message, optional, tag = "2")]
    pub user_context: Option<UserContext>,
    #[prost(message, optional, tag = "3")]
    pub operation: Option<ConfigOperation>,
    #[prost(string, tag = "4")]
    pub client_type: String,
    #[prost(string, optional, tag = "8")]
    pub client_observed_server_side_session_id: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ConfigOperation {
    #[prost(message, optional, tag = "1")]
    pub set: Option<ConfigSet>,
    #[prost(message, optional, tag = "2")]
    pub get: Option<ConfigGet>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ConfigSet {
    #[prost(message, repeated, tag = "1")]
    pub pairs: Vec<KeyValue>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ConfigGet {
    #[prost(string, repeated, tag = "1")]
    pub keys: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ConfigResponse {
    #[prost(message, repeated, tag = "2")]
    pub pairs: Vec<KeyValue>,
    #[prost(string, tag = "4")]
    pub server_side_session_id: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct KeyValue {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, optional, tag = "2")]
    pub value: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ReleaseSessionRequest {
    #[prost(string, tag = "1")]
    pub session_id: String,
    #[prost(message, optional, tag = "2")]
    pub user_context: Option<UserContext>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct UserContext {
    #[prost(string, tag = "1")]
    pub user_id: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Plan {
    #[prost(message, optional, tag = "1")]
    pub root: Option<Relation>,
    #[prost(message, optional, tag = "2")]
    pub command: Option<Command>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Command {
    #[prost(message, optional, tag = "2")]
    pub write_operation: Option<WriteOperation>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct WriteOperation {
    #[prost(message, optional, tag = "1")]
    pub input: Option<Relation>,
    #[prost(string, tag = "2")]
    pub source: String,
    #[prost(string, tag = "3")]
    pub path: String,
    #[prost(int32, tag = "5")]
    pub mode: i32,
    #[prost(string, repeated, tag = "7")]
    pub partitioning_columns: Vec<String>,
    #[prost(btree_map = "string, string", tag = "9")]
    pub options: BTreeMap<String, String>,
}

pub(crate) const SAVE_MODE_ERROR_IF_EXISTS: i32 = 3;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Relation {
    #[prost(message, optional, tag = "2")]
    pub read: Option<Read>,
    #[prost(message, optional, boxed, tag = "3")]
    pub project: Option<Box<Project>>,
    #[prost(message, optional, boxed, tag = "7")]
    pub sort: Option<Box<Sort>>,
    #[prost(message, optional, tag = "10")]
    pub sql: Option<Text>,
    #[prost(message, optional, tag = "11")]
    pub local_relation: Option<LocalRelation>,
    #[prost(message, optional, boxed, tag = "16")]
    pub subquery_alias: Option<Box<SubqueryAlias>>,
    #[prost(message, optional, boxed, tag = "17")]
    pub repartition: Option<Box<Repartition>>,
    #[prost(message, optional, boxed, tag = "41")]
    pub with_relations: Option<Box<WithRelations>>,
}

/// Both `SQL` and `UnresolvedAttribute`.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Text {
    #[prost(string, tag = "1")]
    pub text: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Read {
    #[prost(message, optional, tag = "2")]
    pub data_source: Option<DataSource>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct DataSource {
    #[prost(string, tag = "1")]
    pub format: String,
    #[prost(string, tag = "2")]
    pub schema: String,
    #[prost(btree_map = "string, string", tag = "3")]
    pub options: BTreeMap<String, String>,
    #[prost(string, repeated, tag = "4")]
    pub paths: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Project {
    #[prost(message, optional, boxed, tag = "1")]
    pub input: Option<Box<Relation>>,
    #[prost(message, repeated, tag = "3")]
    pub expressions: Vec<Expression>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Sort {
    #[prost(message, optional, boxed, tag = "1")]
    pub input: Option<Box<Relation>>,
    #[prost(message, repeated, tag = "2")]
    pub order: Vec<SortOrder>,
    #[prost(bool, optional, tag = "3")]
    pub is_global: Option<bool>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct SortOrder {
    #[prost(message, optional, tag = "1")]
    pub child: Option<Expression>,
    #[prost(int32, tag = "2")]
    pub direction: i32,
    #[prost(int32, tag = "3")]
    pub null_ordering: i32,
}

pub(crate) const SORT_DIRECTION_ASCENDING: i32 = 1;
pub(crate) const SORT_NULLS_FIRST: i32 = 1;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct LocalRelation {
    #[prost(bytes, tag = "1")]
    pub data: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct SubqueryAlias {
    #[prost(message, optional, boxed, tag = "1")]
    pub input: Option<Box<Relation>>,
    #[prost(string, tag = "2")]
    pub alias: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Repartition {
    #[prost(message, optional, boxed, tag = "1")]
    pub input: Option<Box<Relation>>,
    #[prost(int32, tag = "2")]
    pub num_partitions: i32,
    #[prost(bool, optional, tag = "3")]
    pub shuffle: Option<bool>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct WithRelations {
    #[prost(message, optional, boxed, tag = "1")]
    pub root: Option<Box<Relation>>,
    #[prost(message, repeated, tag = "2")]
    pub references: Vec<Relation>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Expression {
    #[prost(message, optional, tag = "2")]
    pub unresolved_attribute: Option<Text>,
    #[prost(message, optional, boxed, tag = "6")]
    pub alias: Option<Box<Alias>>,
    #[prost(message, optional, boxed, tag = "7")]
    pub cast: Option<Box<Cast>>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Alias {
    #[prost(message, optional, boxed, tag = "1")]
    pub expr: Option<Box<Expression>>,
    #[prost(string, repeated, tag = "2")]
    pub name: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Cast {
    #[prost(message, optional, boxed, tag = "1")]
    pub expr: Option<Box<Expression>>,
    #[prost(string, tag = "3")]
    pub type_str: String,
}
