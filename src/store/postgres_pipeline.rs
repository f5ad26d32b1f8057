//! A blocking Postgres client whose writes travel with the next query, and so cost no round trip of their own.

use std::{collections::HashMap, pin::Pin, sync::Arc};

use futures_util::{
    FutureExt, TryStreamExt,
    future::{BoxFuture, join, maybe_done},
};
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::{
    Client, Error, Statement,
    types::{IsNull, ToSql, Type, private::BytesMut},
};

use super::{
    postgres_endpoint::Endpoint,
    sql::{Cell, Param, Row},
};

/// Bounds the memory of a long transaction.
const MOST_UNANSWERED: usize = 64;

type Request = BoxFuture<'static, Result<Vec<Row>, Error>>;

pub struct Pipeline {
    client: Arc<Client>,
    /// Whether each transaction may reach another session of the server, so that none can keep a statement for us.
    pub is_pooled: bool,
    statements: HashMap<String, Statement>,
    unanswered: Vec<Request>,
    /// Drives the socket only while an answer is awaited.
    runtime: Runtime,
}

impl Pipeline {
    pub fn connect(endpoint: &Endpoint) -> Result<Self, Error> {
        let runtime = Builder::new_current_thread().enable_all().build().expect("the system can poll a socket");
        let (client, connection) = runtime.block_on(endpoint.config.connect(endpoint.tls.clone()))?;
        runtime.spawn(connection);
        Ok(Self {
            client: Arc::new(client),
            is_pooled: true,
            statements: HashMap::new(),
            unanswered: Vec::new(),
            runtime,
        })
    }

    pub fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    pub fn send(&mut self, sql: &str, params: &[Param]) -> Result<(), Error> {
        let mut write = self.request(sql, params)?;
        if let Some(outcome) = (&mut write).now_or_never() {
            return outcome.map(drop);
        }
        self.unanswered.push(write);
        if self.unanswered.len() < MOST_UNANSWERED { Ok(()) } else { self.answer(async { Ok(()) }) }
    }

    pub fn query(&mut self, sql: &str, params: &[Param]) -> Result<Vec<Row>, Error> {
        let request = self.request(sql, params)?;
        self.answer(request)
    }

    pub fn query_all(&mut self, queries: &[(&str, &[Param])]) -> Result<Vec<Vec<Row>>, Error> {
        let requests = queries.iter().map(|(sql, params)| self.request(sql, params)).collect::<Result<Vec<_>, _>>()?;
        let mut in_line: Vec<_> = requests.into_iter().map(maybe_done).collect();
        in_line.iter_mut().for_each(|request| _ = request.now_or_never());
        self.answer(async {
            let mut answers = Vec::new();
            for mut request in in_line {
                (&mut request).await;
                answers.push(Pin::new(&mut request).take_output().expect("it has just been awaited")?);
            }
            Ok(answers)
        })
    }

    /// The first poll encodes it and fixes its place in line.
    fn request(&mut self, sql: &str, params: &[Param]) -> Result<Request, Error> {
        let client = self.client.clone();
        let cells = cells(params);
        if self.is_pooled {
            let sql = sql.replace('?', "$");
            return Ok(async move { read_rows(client.query_typed(&sql, &typed(&cells)).await?) }.boxed());
        }
        let statement = self.statement(sql)?;
        Ok(async move { read_rows(client.query_raw(&statement, &cells).await?.try_collect().await?) }.boxed())
    }

    pub fn batch(&mut self, sql: &str) -> Result<(), Error> {
        self.answer(self.client.clone().batch_execute(sql))
    }

    fn statement(&mut self, sql: &str) -> Result<Statement, Error> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        let statement = self.answer(self.client.clone().prepare(&sql.replace('?', "$")))?;
        self.statements.insert(sql.to_owned(), statement.clone());
        Ok(statement)
    }

    /// A write that failed has aborted its transaction, and its error comes before any later one.
    fn answer<T>(&mut self, request: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let writes = std::mem::take(&mut self.unanswered);
        let all_written = async {
            for write in writes {
                write.await?;
            }
            Ok(())
        };
        let (written, answer) = self.runtime.block_on(join(all_written, request));
        written.and(answer)
    }
}

fn cells(params: &[Param]) -> Vec<Cell> {
    let own = |param: &Param| match *param {
        Param::Null => Cell::Null,
        Param::Int(number) => Cell::Int(number),
        Param::Real(number) => Cell::Real(number),
        Param::Text(text) => Cell::Text(text.to_owned()),
        Param::Blob(bytes) => Cell::Blob(bytes.to_vec()),
    };
    params.iter().map(own).collect()
}

fn typed(cells: &[Cell]) -> Vec<(&(dyn ToSql + Sync), Type)> {
    let type_of = |cell: &Cell| match cell {
        Cell::Null => Type::UNKNOWN,
        Cell::Int(_) => Type::INT8,
        Cell::Real(_) => Type::FLOAT8,
        Cell::Text(_) => Type::TEXT,
        Cell::Blob(_) => Type::BYTEA,
    };
    cells.iter().map(|cell| (cell as _, type_of(cell))).collect()
}

impl ToSql for Cell {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Int(number) => number.to_sql_checked(kind, out),
            Self::Real(number) => number.to_sql_checked(kind, out),
            Self::Text(text) => text.to_sql_checked(kind, out),
            Self::Blob(bytes) => bytes.to_sql_checked(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    tokio_postgres::types::to_sql_checked!();
}

fn read_rows(rows: Vec<tokio_postgres::Row>) -> Result<Vec<Row>, Error> {
    rows.iter().map(read_row).collect()
}

fn read_row(row: &tokio_postgres::Row) -> Result<Row, Error> {
    let read_cell = |(at, column): (usize, &tokio_postgres::Column)| {
        let cell = match *column.type_() {
            Type::INT8 => row.try_get::<_, Option<_>>(at)?.map(Cell::Int),
            Type::INT4 => row.try_get::<_, Option<i32>>(at)?.map(|number| Cell::Int(number.into())),
            Type::FLOAT8 => row.try_get::<_, Option<_>>(at)?.map(Cell::Real),
            Type::BYTEA => row.try_get::<_, Option<_>>(at)?.map(Cell::Blob),
            _ => row.try_get::<_, Option<_>>(at)?.map(Cell::Text),
        };
        Ok(cell.unwrap_or(Cell::Null))
    };
    row.columns().iter().enumerate().map(read_cell).collect::<Result<_, _>>().map(Row)
}
