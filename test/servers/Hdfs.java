import java.io.File;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.MiniDFSCluster;

/** Runs HDFS on loopback in the given folder and on the given RPC port, prints its HTTP port, and ends when its standard input does. */
public class Hdfs {
  public static void main(String[] args) throws Exception {
    Configuration conf = new Configuration();
    conf.setLong("dfs.blocksize", 4 << 20);
    conf.setInt("dfs.replication", 1);
    // HttpFS runs as this user, and acts for others.
    conf.set("hadoop.proxyuser." + System.getProperty("user.name") + ".hosts", "*");
    conf.set("hadoop.proxyuser." + System.getProperty("user.name") + ".groups", "*");
    int rpcPort = args.length > 1 ? Integer.parseInt(args[1]) : 0;
    MiniDFSCluster cluster = new MiniDFSCluster.Builder(conf, new File(args[0])).nameNodePort(rpcPort).numDataNodes(2).build();
    cluster.waitActive();
    System.out.println("port " + cluster.getNameNode().getHttpAddress().getPort());
    System.in.read();
    Runtime.getRuntime().halt(0);
  }
}
