//! Users' functions. Like views, they become definitions like those of model files.

use atoll_ir::SqlError;
use atoll_project::Definition;
use atoll_project::entry::StoredFunction;
use atoll_statements::{Body, IfExists, NewFunction, Target};

use super::Execution;
use crate::failure::Result;

impl Execution<'_> {
    pub(super) async fn create_function(&self, target: &Target, new: &NewFunction) -> Result<()> {
        self.require_not_defined(target)?;
        if !self.may_create_function(target, new, self.is_stored(target).await?)? {
            return Ok(());
        }
        let body = Body::Function(new.function.clone());
        self.require_nothing_temporary(target, "function", &body.queries())?;
        self.function(target, new).await?;
        let stored = StoredFunction {
            definition: self.file.text_at(new.text).into(),
            dialect: self.project.dialect().to_string(),
            namespace: new.namespace.clone(),
        };
        Ok(stored.write(self.project.warehouse(), &target.name).await?)
    }

    /// The function that is to last for the rest of the script, unless one of its name is kept.
    pub(super) async fn temporary_function(
        &self,
        target: &Target,
        new: &NewFunction,
    ) -> Result<Option<Definition>> {
        let is_own =
            self.project.definitions().get(&target.name).is_some_and(|known| self.defines(known));
        if !is_own {
            self.require_not_defined(target)?;
        }
        // A stored view that calls the stored function would call this one in its place.
        if self.is_stored(target).await? {
            let error = SqlError::new(format!(
                "a temporary function cannot have the name of the stored `{}`",
                target.name
            ));
            return Err(self.problem(target, error));
        }
        match self.may_create_function(target, new, is_own)? {
            true => self.function(target, new).await.map(Some),
            false => Ok(None),
        }
    }

    pub(super) async fn drop_function(&self, target: &Target, if_exists: bool) -> Result<()> {
        self.require_not_defined(target)?;
        match self.is_stored(target).await? {
            true => Ok(StoredFunction::remove(self.project.warehouse(), &target.name).await?),
            false if if_exists => Ok(()),
            false => {
                Err(self.problem(target, SqlError::new(format!("no function `{}`", target.name))))
            }
        }
    }

    /// A function's definition, once its body is known to bind.
    async fn function(&self, target: &Target, new: &NewFunction) -> Result<Definition> {
        let definition = self.definition(target, Body::Function(new.function.clone()));
        let project = self.project.with([definition.clone()]);
        let call = new.function.trial_call(&target.name, target.span)?;
        let within = Execution { project: &project, ..*self };
        let (tables, _) = within.open(&[&call], None).await?;
        match within.bind_in(&call, &tables) {
            // Such a parameter may well be given a constant that suits it.
            Err(problem) if problem.message.contains("constant") => Ok(definition),
            bound => bound.map(|_| definition).map_err(Into::into),
        }
    }

    async fn is_stored(&self, target: &Target) -> Result<bool> {
        Ok(StoredFunction::exists(self.project.warehouse(), &target.name).await?)
    }

    fn may_create_function(
        &self,
        target: &Target,
        new: &NewFunction,
        exists: bool,
    ) -> Result<bool> {
        if exists && matches!(new.if_exists, IfExists::Fail | IfExists::Refresh) {
            let error = SqlError::new(format!("the function `{}` exists", target.name));
            return Err(
                self.problem(target, error.with_help("CREATE OR REPLACE FUNCTION replaces it"))
            );
        }
        Ok(!exists || new.if_exists == IfExists::Replace)
    }

    fn require_not_defined(&self, target: &Target) -> Result<()> {
        match self.project.definitions().get(&target.name) {
            Some(known) if self.defines(known) => Err(self.refuse(
                target,
                "a temporary function",
                "it lasts until the last of these statements",
            )),
            Some(known) => Err(self.refuse(
                target,
                "a function of the project",
                &format!("change it in {}", known.file.path),
            )),
            None => Ok(()),
        }
    }
}
