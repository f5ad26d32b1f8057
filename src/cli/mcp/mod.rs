mod account;
mod serve;
mod tools;

commands! {
    Mcp {
        Tools(tools::Tools),
        Serve(serve::Serve),
        Login(account::Login),
        Logout(account::Logout),
        Adopt(account::Adopt),
        Status(account::Status),
    }
}
