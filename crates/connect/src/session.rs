//! A session on a server: settings of its own, and the calls that run in them.

use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use prost::Message;
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};
use tonic::{Code, Request, Status};
use tonic_prost::ProstCodec;
use uuid::Uuid;

use crate::{Error, Relation, Remote, Result, proto};

const CONFIG: &str = "/spark.connect.SparkConnectService/Config";
const EXECUTE_PLAN: &str = "/spark.connect.SparkConnectService/ExecutePlan";
const RELEASE_SESSION: &str = "/spark.connect.SparkConnectService/ReleaseSession";

const TO_CONNECT: Duration = Duration::from_secs(10);
/// For a call that runs no job. A server that has just started takes long over its first.
const TO_ANSWER: Duration = Duration::from_secs(120);
const TO_RELEASE: Duration = Duration::from_secs(5);
/// A job may run for hours, so only the connection is watched.
const KEEP_ALIVE: Duration = Duration::from_secs(30);

pub struct Session {
    remote: Remote,
    channel: Channel,
    id: String,
    /// A server that has restarted would take `id` for a new session, with other settings. This
    /// makes it refuse.
    server_side_id: Option<String>,
}

impl Session {
    pub async fn open(remote: &Remote) -> Result<Self> {
        let failed = |error: tonic::transport::Error| unreachable(remote, &error);
        let scheme = if remote.uses_tls() { "https" } else { "http" };
        let mut endpoint =
            Endpoint::from_shared(format!("{scheme}://{}:{}", remote.host, remote.port))
                .map_err(failed)?;
        if remote.uses_tls() {
            endpoint =
                endpoint.tls_config(ClientTlsConfig::new().with_native_roots()).map_err(failed)?;
        }
        let endpoint = endpoint.connect_timeout(TO_CONNECT).tcp_keepalive(Some(KEEP_ALIVE));
        let channel =
            within(TO_ANSWER, remote, async { endpoint.connect().await.map_err(failed) }).await?;
        Ok(Self {
            remote: remote.clone(),
            channel,
            id: Uuid::new_v4().to_string(),
            server_side_id: None,
        })
    }

    pub async fn set(
        &mut self,
        settings: impl IntoIterator<Item = (String, String)>,
    ) -> Result<()> {
        let pairs = settings
            .into_iter()
            .map(|(key, value)| proto::KeyValue { key, value: Some(value) })
            .collect();
        self.configure(proto::ConfigOperation { set: Some(proto::ConfigSet { pairs }), get: None })
            .await
            .map(drop)
    }

    /// Those of the settings that have a value.
    pub async fn get(&mut self, keys: Vec<String>) -> Result<Vec<(String, String)>> {
        let pairs = self
            .configure(proto::ConfigOperation { set: None, get: Some(proto::ConfigGet { keys }) })
            .await?;
        Ok(pairs.into_iter().filter_map(|pair| Some((pair.key, pair.value?))).collect())
    }

    pub async fn collect(&self, rows: Relation) -> Result<Vec<RecordBatch>> {
        self.execute(proto::Plan { root: Some(rows.0), command: None }).await
    }

    /// Writes Parquet files into a folder that must not exist yet.
    pub async fn write(
        &self,
        rows: Relation,
        folder: String,
        partition_by: Vec<String>,
        options: &[(&str, &str)],
    ) -> Result<()> {
        let write_operation = Some(proto::WriteOperation {
            input: Some(rows.0),
            source: "parquet".into(),
            path: folder,
            mode: proto::SAVE_MODE_ERROR_IF_EXISTS,
            partitioning_columns: partition_by,
            options: options.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
        });
        self.execute(proto::Plan { root: None, command: Some(proto::Command { write_operation }) })
            .await
            .map(drop)
    }

    /// Frees what the server holds for the session. If that fails, the session expires in time.
    pub async fn close(self) {
        let request =
            proto::ReleaseSessionRequest { session_id: self.id.clone(), user_context: self.user() };
        _ = within(TO_RELEASE, &self.remote, self.call::<_, ()>(RELEASE_SESSION, request)).await;
    }

    async fn configure(
        &mut self,
        operation: proto::ConfigOperation,
    ) -> Result<Vec<proto::KeyValue>> {
        let request = proto::ConfigRequest {
            session_id: self.id.clone(),
            user_context: self.user(),
            operation: Some(operation),
            client_type: self.client_type(),
            client_observed_server_side_session_id: self.server_side_id.clone(),
        };
        let answers: Vec<proto::ConfigResponse> =
            within(TO_ANSWER, &self.remote, self.call(CONFIG, request)).await?;
        let answer = answers.into_iter().next().unwrap_or_default();
        self.server_side_id = Some(answer.server_side_session_id).filter(|id| !id.is_empty());
        Ok(answer.pairs)
    }

    /// The call is not one that can be attached to again, so the server stops the job if this
    /// process dies.
    async fn execute(&self, plan: proto::Plan) -> Result<Vec<RecordBatch>> {
        let request = proto::ExecutePlanRequest {
            session_id: self.id.clone(),
            user_context: self.user(),
            plan: Some(plan),
            client_type: self.client_type(),
            client_observed_server_side_session_id: self.server_side_id.clone(),
        };
        let answers: Vec<proto::ExecutePlanResponse> = self.call(EXECUTE_PLAN, request).await?;
        let mut batches = Vec::new();
        for rows in answers.into_iter().filter_map(|answer| answer.arrow_batch) {
            batches.extend(
                StreamReader::try_new(rows.data.as_slice(), None)?
                    .collect::<Result<Vec<_>, _>>()?,
            );
        }
        Ok(batches)
    }

    /// On the wire, a call with one answer is a stream of one.
    async fn call<Q, A>(&self, method: &'static str, message: Q) -> Result<Vec<A>>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        let mut request = Request::new(message);
        for (name, value) in self.remote.headers()? {
            request.metadata_mut().insert(name, value);
        }
        let mut client = Grpc::new(self.channel.clone()).max_decoding_message_size(usize::MAX);
        client.ready().await.map_err(|error| unreachable(&self.remote, &error))?;
        let started = client
            .server_streaming(request, PathAndQuery::from_static(method), ProstCodec::default())
            .await;
        let (mut stream, mut answers) =
            (started.map_err(|status| self.failure(&status))?.into_inner(), Vec::new());
        while let Some(answer) = stream.message().await.map_err(|status| self.failure(&status))? {
            answers.push(answer);
        }
        Ok(answers)
    }

    fn failure(&self, status: &Status) -> Error {
        if let Some(cause) = std::error::Error::source(status) {
            return unreachable(&self.remote, cause);
        }
        let message = if status.message().is_empty() {
            status.code().description()
        } else {
            status.message()
        };
        let lines: Vec<_> = message.lines().take_while(|line| !is_trace(line)).collect();
        let message = lines.join("\n").trim().to_owned();
        // A proxy may quote the request.
        let message =
            self.remote.token().map_or(message.clone(), |token| message.replace(&token, "<token>"));
        match status.code() {
            Code::Unavailable
            | Code::Unauthenticated
            | Code::PermissionDenied
            | Code::Unimplemented => {
                Error::Unreachable { remote: self.remote.to_string(), reason: message }
            }
            _ => Error::Failed(message),
        }
    }

    fn user(&self) -> Option<proto::UserContext> {
        let user_id = self.remote.user_id.clone().or_else(|| std::env::var("USER").ok());
        Some(proto::UserContext { user_id: user_id.unwrap_or_else(|| "atoll".into()) })
    }

    fn client_type(&self) -> String {
        self.remote
            .user_agent
            .clone()
            .unwrap_or_else(|| concat!("atoll/", env!("CARGO_PKG_VERSION")).into())
    }
}

/// Whether a message goes on from here with Java's stack, or with a place in SQL that the user did
/// not write.
fn is_trace(line: &str) -> bool {
    line.starts_with("\tat ") || line.starts_with("== SQL")
}

fn unreachable(remote: &Remote, error: &(dyn std::error::Error + 'static)) -> Error {
    let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    Error::Unreachable { remote: remote.to_string(), reason: cause.to_string() }
}

async fn within<T>(
    time: Duration,
    remote: &Remote,
    call: impl Future<Output = Result<T>>,
) -> Result<T> {
    let reason = format!("no answer in {} seconds", time.as_secs());
    tokio::time::timeout(time, call)
        .await
        .unwrap_or(Err(Error::Unreachable { remote: remote.to_string(), reason }))
}
